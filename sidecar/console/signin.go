package console

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"net/http"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/outrigger-sidecar/outrigger/sidecar/console/session"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
)

// cookiePrefix starts the name of each session's cookie. Browsers share cookies between the ports of
// a host, so each has its own name, and sidecars on two forwarded ports do not sign each other out.
const cookiePrefix = "outrigger_"

func (v *visit) findSession() (s session.Session, cookieName string) {
	for _, cookie := range v.r.Cookies() {
		if !strings.HasPrefix(cookie.Name, cookiePrefix) {
			continue
		}
		if s, found := v.Sessions.Find(v.ctx, cookie.Value); found {
			return s, cookie.Name
		}
	}
	return session.Session{}, ""
}

// signedIn keeps a page to those who are, and a form to the page that it was served on.
func signedIn(handle handler) handler {
	return func(v *visit) (page, error) {
		switch {
		case v.Cookie == "" && v.posted():
			return page{}, problem.Unauthenticated.Errorf("you are signed out, so nothing was done; reload the page to sign in")
		case v.Cookie == "" && v.r.URL.Path == "/":
			return v.signInForm()
		case v.Cookie == "":
			return page{redirect: address("sign-in", nil, "next", v.here())}, nil
		case v.posted() && !hmac.Equal([]byte(v.form("form_key")), []byte(v.FormKey)):
			return page{}, problem.Forbidden.Errorf("this form is from another session, so nothing was done; reload the page")
		}
		v.Before(v.hurried)
		return handle(v)
	}
}

func (v *visit) signInForm() (page, error) {
	return page{title: "Sign in", body: g.Group{
		h.H1(text("Sign in")),
		h.Form(h.ID("sign-in"), h.Method("post"), h.Action(address("sign-in", nil, "next", v.query.Get("next"))),
			// A password manager files the token under this name.
			h.Input(h.Hidden(""), h.AutoComplete("username"), h.Value("operator")),
			v.field("Operator token", "", h.Input, h.Type("password"), h.Name("token"), h.Required(), h.AutoFocus(), h.AutoComplete("current-password")),
			hidden("code", ""), submit("primary", "Sign in")),
		h.P(h.Class("muted"), text("No token at hand? Run "), code("outrigger console"), text(" beside the sidecar for a one-time link.")),
	}}, nil
}

func (v *visit) signIn() (_ page, err error) {
	var s session.Session
	if code := v.form("code"); code != "" {
		s, err = v.Sessions.WithLink(v.ctx, code)
	} else {
		s, err = v.Sessions.WithToken(v.form("token"))
	}
	if err != nil {
		form, _ := v.signInForm()
		form.body = g.Group{form.body, v.problem(err)}
		return form, nil
	}
	// Whoever was signed in here makes way, under the same name.
	_, name := v.findSession()
	v.setCookie(cmp.Or(name, cookiePrefix+rand.Text()[:8]), s.Cookie, int(session.Life.Seconds()))
	return page{redirect: ownPage(v.query.Get("next"))}, nil
}

func (v *visit) signOut() (page, error) {
	_, name := v.findSession()
	v.setCookie(name, "", -1)
	if err := v.Sessions.End(v.ctx, v.Session); err != nil {
		v.Log.Warn("a sign-out from the console is not stored yet", "operator", v.Caller.Name, "error", err)
	}
	return page{redirect: "./"}, nil
}

// setCookie names no path, so the browser takes the prefix that it sees. Lax lets a link in an alert arrive signed in.
func (v *visit) setCookie(name, value string, seconds int) {
	http.SetCookie(v.w, &http.Cookie{
		Name: name, Value: value, MaxAge: seconds, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: v.r.TLS != nil || strings.HasPrefix(v.r.Header.Get("Origin"), "https://"),
	})
}
