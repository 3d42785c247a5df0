package sidecar

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"

	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
)

// refuseBrowsers keeps web pages off the app port, which has no authentication.
func refuseBrowsers(next http.Handler) http.Handler {
	protection := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if protection.Check(r) != nil || fromAPage(r) {
			problem.Write(w, problem.Forbidden.Errorf("the app port takes no requests from a browser; call it from the app, without an Origin header"))
			return
		}
		next.ServeHTTP(w, r)
	})
}

// fromAPage knows what CrossOriginProtection lets by: a page's reads, and a page whose name is rebound to this address.
func fromAPage(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); r.Header.Get("Origin") != "" || site != "" && site != "none" {
		return true
	}
	// A rebound page's read has neither. Its browser adds Accept-Language, and the page cannot add Sec-Fetch-Mode, as Node's fetch does.
	host := (&url.URL{Host: r.Host}).Hostname()
	rebound := host != "localhost" && net.ParseIP(host) == nil
	read := r.Method == http.MethodGet || r.Method == http.MethodHead
	return rebound && read && r.Header["Accept-Language"] != nil && r.Header["Sec-Fetch-Mode"] == nil && isLoopback(r)
}

func isLoopback(r *http.Request) bool {
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	return err == nil && peer.Addr().IsLoopback()
}
