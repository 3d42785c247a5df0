package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"unicode"

	"github.com/outrigger-sidecar/outrigger/config/spell"
)

// maxSocketPath is what Linux has room for.
const maxSocketPath = 107

// errBadURL stands in for net/url's errors, which quote the URL.
var errBadURL = errors.New("not a valid URL; check the host and port, and percent-encode any of / ? # % or space in a password or query")

// ParseTarget reads an http:// or https:// URL, or a unix socket with an
// optional HTTP path: "unix:///run/app.sock" or "unix:///run/app.sock:/events".
func ParseTarget(text string) (Target, error) {
	if err := checkScheme(text, "http", "https", "unix"); err != nil {
		return Target{}, err
	}
	if scheme, rest, _ := strings.Cut(text, "://"); strings.EqualFold(scheme, "unix") {
		return parseSocket(rest)
	}
	u, err := parseHTTP(text)
	if err != nil {
		return Target{}, err
	}
	if u.User != nil {
		return Target{}, errors.New("holds a user name or password; remove it, and set the route's token, or an Authorization header under headers")
	}
	secure, port := u.Scheme == "https", "80"
	if secure {
		port = "443"
	}
	address := net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
	return Target{Network: "tcp", Address: address, TLS: secure, Host: u.Host, Path: u.RequestURI()}, nil
}

func parseSocket(text string) (Target, error) {
	socket, path, _ := strings.Cut(text, ":")
	if !strings.HasPrefix(socket, "/") || strings.HasSuffix(socket, "/") || strings.ContainsAny(socket, "?#") ||
		hasControl(socket) || (path != "" && path[0] != '/') {
		return Target{}, errors.New("not a unix socket; write unix:///run/app.sock, or unix:///run/app.sock:/events for a path")
	}
	if len(socket) > maxSocketPath {
		return Target{}, fmt.Errorf("a socket's path can be at most %d bytes; move the socket to a shorter one", maxSocketPath)
	}
	u, err := parseHTTP("http://localhost" + path)
	if err != nil {
		return Target{}, err
	}
	return Target{Network: "unix", Address: socket, Host: u.Host, Path: u.RequestURI()}, nil
}

// String is the target as a URL, with the query's values hidden since they may be keys.
func (t Target) String() string {
	path, query, hasQuery := strings.Cut(t.Path, "?")
	if hasQuery {
		pairs := strings.Split(query, "&")
		for i, pair := range pairs {
			pairs[i] = hidden
			if name, value, _ := strings.Cut(pair, "="); strings.Trim(value, "=") != "" {
				pairs[i] = name + "=" + hidden
			}
		}
		path += "?" + strings.Join(pairs, "&")
	}
	switch {
	case t.Network == "":
		return ""
	case t.Network == "unix" && path == "/":
		return "unix://" + t.Address
	case t.Network == "unix":
		return "unix://" + t.Address + ":" + path
	case t.TLS:
		return "https://" + t.Host + path
	}
	return "http://" + t.Host + path
}

// parseWebhook reads the URL of a service that we post to.
func parseWebhook(text string) (Secret, error) {
	if err := checkScheme(text, "http", "https"); err != nil {
		return "", err
	}
	_, err := parseHTTP(text)
	return Secret(text), err
}

func checkScheme(text string, schemes ...string) error {
	scheme, _, found := strings.Cut(text, "://")
	switch near := spell.Nearest(scheme, schemes); {
	case !found || near == "":
		return fmt.Errorf("not a URL that we can call; start it with %s://", strings.Join(schemes, ":// or "))
	case !strings.EqualFold(scheme, near):
		return fmt.Errorf("unknown scheme; did you mean %q?", near+"://")
	}
	return nil
}

func parseHTTP(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil {
		return nil, errBadURL
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), "80"), 10, 16)
	switch {
	case u.Hostname() == "":
		return nil, errors.New("the URL has no host; write it as in http://127.0.0.1:8080/events")
	case err != nil || port == 0 || strings.HasSuffix(u.Host, ":"):
		return nil, errors.New("the URL's port is not valid; use from 1 to 65535")
	case strings.Contains(text, "#"):
		return nil, errors.New("what follows # in a URL is never sent; remove it, or write %23")
	// These reach the request as they are, where the path is escaped for us.
	case strings.ContainsFunc(u.Host+u.RawQuery, func(r rune) bool { return r > unicode.MaxASCII }), strings.Contains(text, " "):
		return nil, errors.New("the URL holds a space or a character outside ASCII; percent-encode it, and write a host name in punycode")
	}
	return u, nil
}

// SameServer says whether two targets differ at most in their paths.
func (t Target) SameServer(other Target) bool {
	return t.Network == other.Network && t.Address == other.Address && t.TLS == other.TLS
}
