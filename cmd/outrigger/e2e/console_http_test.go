package e2e

import (
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/outrigger-sidecar/outrigger/sidecar/control"
	"github.com/outrigger-sidecar/outrigger/sidecar/route"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/pgtest"
)

// visitor makes the console's requests directly, as a browser with no script would.
type visitor struct {
	t       *testing.T
	base    string
	header  http.Header
	formKey string
}

type shownPage struct {
	t      *testing.T
	what   string
	status int
	header http.Header
	body   string
}

func visitorOf(t *testing.T, s sidecar, token string) *visitor {
	t.Helper()
	v := &visitor{t: t, base: s.console(), header: http.Header{}}
	if token != "" {
		v.signIn("token=" + token)
	}
	return v
}

func (v *visitor) signIn(form string) {
	v.t.Helper()
	cookie, _, _ := strings.Cut(v.post("sign-in", form).want(http.StatusSeeOther).header.Get("Set-Cookie"), ";")
	v.header.Set("Cookie", cookie)
	v.formKey = v.get("").want(http.StatusOK).field("form_key")
}

func (v *visitor) get(page string) shownPage { return v.request(http.MethodGet, page, "") }

func (v *visitor) post(page, form string) shownPage {
	return v.request(http.MethodPost, page, form+"&form_key="+v.formKey)
}

func (v *visitor) request(method, page, form string) shownPage {
	v.t.Helper()
	req, err := http.NewRequestWithContext(v.t.Context(), method, v.base+page, strings.NewReader(form))
	if err != nil {
		v.t.Fatal(err)
	}
	req.Header = v.header.Clone()
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	resp, err := paymentsClient.Transport.RoundTrip(req)
	if err != nil {
		v.t.Fatal(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		v.t.Fatal(err)
	}
	return shownPage{v.t, method + " " + page, resp.StatusCode, resp.Header, string(body)}
}

func (v *visitor) wantRefusal(page, form string) {
	v.t.Helper()
	v.post(page, form+"&reason=because").want(http.StatusForbidden, "has the viewer role")
}

func (p shownPage) want(status int, texts ...string) shownPage {
	p.t.Helper()
	if p.status != status || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(p.body, text) }) {
		p.t.Fatalf("%s gave %d, want %d with %q:\n%s", p.what, p.status, status, texts, p.body)
	}
	return p
}

func (p shownPage) lacks(texts ...string) {
	p.t.Helper()
	for _, text := range texts {
		if strings.Contains(p.body, text) {
			p.t.Errorf("%s shows %q", p.what, text)
		}
	}
}

func (p shownPage) field(name string) string {
	_, rest, _ := strings.Cut(p.body, `name="`+name+`" value="`)
	value, _, _ := strings.Cut(rest, `"`)
	return value
}

func TestConsoleKeepsToSessionsAndLimits(t *testing.T) {
	t.Parallel()
	const limited = "limited-0123456789abcdef012345678"
	app := newConsumer(t, picky)
	s := start(t, consoleOperators+"  - {name: acme-support, role: viewer, token: "+limited+", routes: [orders], tenants: [acme]}\n"+
		oneRoute("inbox", app, consoleFields)+routeYAML("refunds", "inbox", app))
	s.post(consoleOrder(1, "acme", `"1"`), consoleOrder(2, "globex", "1"))
	s.awaitBooks(0, 2)
	theirs := s.object[listedLetter]("dlq", "list", "--tenant", "globex")

	nobody := visitorOf(t, s, "")
	front := nobody.get("").want(http.StatusOK, "Sign in")
	if front.lacks("orders", "Overview", "version"); !strings.HasPrefix(front.header.Get("Content-Security-Policy"), "default-src 'none'") {
		t.Errorf("the sign-in page's headers are %v", front.header)
	}
	for _, page := range []string{"causes", "letters", "letter?id=" + theirs.ID, "replays", "plan", "effects", "audit", "nonsense"} {
		if to := nobody.get(page).want(http.StatusSeeOther).header.Get("Location"); !strings.HasPrefix(to, "sign-in?") {
			t.Errorf("signed out, %s leads to %s", page, to)
		}
	}
	nobody.post("route-pause?route=orders", "").want(http.StatusUnauthorized)
	signedIn := nobody.post("sign-in?next="+url.QueryEscape("//example.com/"), "token="+consoleViewer).header
	if cookie := signedIn.Get("Set-Cookie"); signedIn.Get("Location") != "./" || !strings.Contains(cookie, "HttpOnly; SameSite=Lax") || strings.Contains(cookie, consoleViewer) {
		t.Errorf("a sign-in's headers are %v", signedIn)
	}

	operator := visitorOf(t, s, consoleOperator)
	operator.get("v1/status").want(http.StatusUnauthorized)
	for _, key := range []string{"", visitorOf(t, s, consoleOperator).formKey} {
		operator.request(http.MethodPost, "route-pause?route=orders", "form_key="+key).want(http.StatusForbidden, "another session")
	}
	operator.header.Set("Sec-Fetch-Site", "same-site")
	operator.post("route-pause?route=orders", "").want(http.StatusForbidden, "another site")
	operator.header.Del("Sec-Fetch-Site")
	if status := s.status(); status.Condition != route.Running {
		t.Errorf("a refused request left the route %s", status.Condition)
	}
	for page, words := range map[string]string{
		"letters?tenat=acme": "no filter", "plan?tenant=%zz": "damaged", "letters?limit=0": "not a count", "causes?since=soon": "“since”",
		"letters?class=poisn": "did you mean", "letter?id=7": "not a letter", "audit?since=soon": "not a time", "effects?state=odd": "no state",
	} {
		operator.get(page).want(http.StatusBadRequest, words).lacks(": outrigger ")
	}
	operator.get("letters?limit=1").want(http.StatusOK).lacks("Next page")
	operator.post("sign-out", "").want(http.StatusSeeOther)
	operator.get("letters").want(http.StatusSeeOther)

	acme := visitorOf(t, s, limited)
	for _, page := range []string{"?wait", "causes?wait", "letters?wait", "audit?wait"} {
		acme.get(page).want(http.StatusOK, "acme").lacks("globex", "refunds", "no tax rate", "evt-2", "oncall")
	}
	acme.get("letter?id=" + theirs.ID).want(http.StatusNotFound)
	acme.get("letters?wait&tenant=globex").want(http.StatusForbidden)

	s.Config = strings.Replace(s.Config, limited, limited+"-new", 1)
	s.crash()
	acme.get("letters").want(http.StatusSeeOther)
}

func TestConsoleAsksAnApproverForAReasonToSearchEffectsByAMaskedID(t *testing.T) {
	t.Parallel()
	const person, search = "ann@example.com", "effects?event_id=ann%40example.com"
	s := newShop(t, false, "", quickRetries)
	s.app.become(func(c *call, _ *reply) int { return new(receiptBook).add(c.ID, s.charge(c, "o1", "Traceparent")) })
	s.Config = consoleOperators + s.Config
	s.crash()
	s.post(`{"id":"` + person + `"}`)
	s.awaitBooks(1, 0)

	viewer := visitorOf(t, s.sidecar, consoleViewer)
	viewer.get("effects?wait&state=all").want(http.StatusOK, "/v1/charges").lacks(person)
	viewer.get(search+"&wait").want(http.StatusForbidden, "has the viewer role").lacks("/v1/charges")
	viewer.wantRefusal(search, "")

	lead := visitorOf(t, s.sidecar, consoleApprover)
	lead.get(search+"&wait").want(http.StatusOK, "reads payload values", `action="`+search+`"`, `name="reason"`).lacks("/v1/charges")
	lead.post(search, "reason=").want(http.StatusBadRequest, "reason").lacks("/v1/charges")
	lead.post(search, "reason=she+wrote+in").want(http.StatusOK, "/v1/charges").lacks("data-live")
	if log := s.run("audit", "list", "--json"); strings.Count(log, "effect.search") != 1 || !strings.Contains(log, "she wrote in") || strings.Contains(log, person) {
		t.Errorf("the audit log is:\n%s", log)
	}
}

func TestConsoleSessionsAndCountsHoldAcrossReplicas(t *testing.T) {
	t.Parallel()
	app := newConsumer(t, always(http.StatusInternalServerError))
	config := consoleOperators + oneRoute("inbox", app, consoleFields, "retry: {delays: [1h]}")
	replicas := startReplicas(t, newDatabase(t), config, config)
	replicas[0].post(consoleOrder(1, "acme", "1"))
	replicas[0].awaitStatus("a waiting message", func(r control.RouteStatus) bool { return r.Waiting == 1 && len(app.history()) == 1 && r.Calls == 0 })

	link, err := replicas[0].RunAs(t.Context(), consoleOperator, "console")
	if err != nil {
		t.Fatal(err)
	}
	_, code, _ := strings.Cut(strings.TrimSpace(link.Stdout), "#")
	v := visitorOf(t, replicas[1], "")
	v.signIn("code=" + code)
	visitorOf(t, replicas[0], "").post("sign-in", "code="+code).want(http.StatusUnauthorized, "used already")

	ticket := v.post("retry-count?state=waiting", "").want(http.StatusOK, "Retry 1 letter?").field("ticket")
	v.base = replicas[0].console()
	app.become(always(http.StatusOK))
	v.post("retry?state=waiting", "ticket="+ticket).want(http.StatusOK, "Ended the wait of 1 letter")
	replicas[0].awaitBooks(1, 0)
	v.get("?wait").want(http.StatusOK, "2 replicas", "Nothing needs you")
	v.post("plan-estimate", "").want(http.StatusOK, "Nothing to replay")
	v.post("sign-out", "").want(http.StatusSeeOther)
	v.base = replicas[1].console()
	v.get("letters").want(http.StatusSeeOther)
}

func TestConsoleSaysWhyWhileItsDatabaseIsAway(t *testing.T) {
	t.Parallel()
	server := pgtest.Own(t)
	database, _ := server.NewStore()
	s := startReplicas(t, database, longLease+consoleOperators+oneRoute("inbox", newConsumer(t, picky), consoleFields))[0]
	s.post(consoleOrder(1, "globex", "1"))
	s.awaitBooks(0, 1)
	if err := server.Stop(t.Context()); err != nil {
		t.Fatal(err)
	}
	v := visitorOf(t, s, consoleOperator)
	eventually(t, "the overview to say why", func() bool {
		return strings.Contains(v.get("?wait").want(http.StatusOK).body, "The store cannot write")
	})
	v.get("letters?wait").want(http.StatusServiceUnavailable, "database does not answer")
}
