package config

import (
	"errors"
	"regexp"
	"strings"
	"time"
)

func (c *Config) readEffects(v value) {
	eachNamed(v, "an effect", new(Effect).rule().keys, func(name string, v value) {
		e := DefaultEffect(name)
		e.rule().read(v)
		c.Effects = append(c.Effects, e)
	})
}

func (e *Effect) rule() section {
	return section{
		keys: keys{
			"to":                 private(&e.To, parseProvider),
			"listen":             one(&e.Listen, parseAddress),
			"key":                nonEmpty(oneOrMany(&e.Key, parseCallField)),
			"former_keys":        ruleFunc(e.readFormerKeys),
			"ignore":             oneOrMany(&e.Ignore, parseCallField),
			"unkeyed":            one(&e.PassUnkeyed, meaning(map[string]bool{"refuse": false, "pass": true})),
			"pass":               oneOrMany(&e.Pass, parsePassPath),
			"idempotent":         one(&e.Idempotent, parseBool),
			"idempotency_header": one(&e.IdempotencyHeader, parseHeaderName),
			"key_window":         one(&e.KeyWindow, parseSpan),
			"lookup":             private(&e.Lookup, parseLookup),
			"lookup_for":         nonEmpty(oneOrMany(&e.LookupFor, parseLookupPath)),
			"on_unknown":         one(&e.ResendUnknown, meaning(map[string]bool{"hold": false, "resend": true})),
			"timeout":            one(&e.Timeout, durationIn(time.Millisecond, day)),
			"max_latency":        one(&e.MaxLatency, durationIn(time.Millisecond, day)),
			"rate":               one(&e.Rate, ParseRate),
			"max_size":           one(&e.MaxSize, sizeIn(1, MaxEffectSize)),
			"keep":               one(&e.Keep, durationIn(time.Second, 10*year)),
		},
		then: e.finish,
	}
}

func (e *Effect) readFormerKeys(v value) {
	settings := v.list()
	e.FormerKeys = make([][]string, len(settings))
	for i, setting := range settings {
		oneOrMany(&e.FormerKeys[i], parseCallField)(setting)
	}
}

func (e *Effect) finish(v value) {
	if !v.has("to") {
		for _, key := range []string{"listen", "key", "ignore", "unkeyed", "pass", "idempotent", "idempotency_header", "key_window", "lookup", "lookup_for", "rate", "max_latency"} {
			if v.has(key) {
				v.at(key).failf(`is for calls to a provider; add its base URL as "to", or remove this key`)
			}
		}
		return
	}
	if !v.has("max_latency") {
		e.MaxLatency = e.Timeout / 2
	}
	if v.has("key_window") && !v.has("idempotent") {
		v.at("key_window").failf(`has no use unless the provider is declared idempotent; add "idempotent: true", or remove it`)
	}
	if v.has("lookup_for") && !v.has("lookup") {
		v.at("lookup_for").failf(`has no use without "lookup"; add one, or remove it`)
	}
	if !e.Proxied() || e.Lookup == "" {
		return
	}
	origin := strings.TrimSuffix(e.To.String(), "/")
	path := strings.TrimPrefix(e.Lookup.Reveal(), origin)
	switch e.Lookup = Secret(path); {
	case !strings.HasPrefix(path, "/"):
		v.at("lookup").failf(`gets the call's credentials, so it must be under "to"; write it as in /v1/charges/by-key/%s`, LookupProviderKey)
	case strings.Contains(path, LookupKey) && !v.has("key"):
		v.at("lookup").failf(`uses %s, but the effect has no "key"; add one, or use %s`, LookupKey, LookupProviderKey)
	case !v.has("lookup_for"):
		v.at("lookup").failf(`must say which calls it knows of, since a lookup of charges would misjudge a refund; add their path, as in "lookup_for: /v1/charges"`)
	}
}

func parseProvider(text string) (Target, error) {
	if _, rest, _ := strings.Cut(text, "://"); strings.Contains(strings.Split(rest, "/")[0], "@") {
		return Target{}, errors.New("holds a user name or password; remove it, since the app's own credentials pass through")
	}
	to, err := ParseTarget(text)
	if strings.Contains(to.Path, "?") {
		return Target{}, errors.New("a base URL has no query; remove it, and let the app send it")
	}
	to.Path = strings.TrimRight(to.Path, "/")
	return to, err
}

func parseCallField(text string) (string, error) {
	switch place, name, _ := strings.Cut(text, "."); {
	case text == "path":
		return text, nil
	case place == "header":
		name, err := parseHeaderName(name)
		return "header." + name, err
	case place == "body" || place == "form" || place == "query":
		if _, err := ParseField("body." + Dotted(name)); err == nil && !strings.ContainsAny(name, ",*") {
			return strings.Replace(place, "form", "body", 1) + "." + Dotted(name), nil
		}
	}
	return "", errors.New("not a field of a call; write body.<path>, query.<name>, header.<name> or path, and several as [a, b]")
}

func parsePassPath(text string) (string, error) {
	if !strings.HasPrefix(text, "/") || strings.ContainsAny(text, "?#* ") {
		return "", errors.New(`not a whole path under "to"; write it as in /v1/oauth2/token`)
	}
	return text, nil
}

func parseLookupPath(text string) (string, error) {
	if _, err := parsePassPath(strings.ReplaceAll(strings.ReplaceAll(text+"/", "/*/", "/x/"), "/*/", "/x/")); err != nil || text == "" {
		return "", errors.New(`not a whole path under "to"; write it as in /v1/charges or /v1/charges/*/capture`)
	}
	return text, nil
}

var lookupForm = regexp.MustCompile(`^(?:[!"$-z|~]|\{(?:idempotency_)?key\})+$`)

func parseLookup(text string) (Secret, error) {
	if !lookupForm.MatchString(text) || !strings.Contains(text, "{") {
		return "", errors.New("must name the call with " + LookupProviderKey + " or " + LookupKey + ", and have any space, # or other brace percent-encoded")
	}
	return Secret(text), nil
}
