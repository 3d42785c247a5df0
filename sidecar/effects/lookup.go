package effects

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/dedupe"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// lookUp believes that an effect did not happen only if the lookup knows of one that did, since a mistyped URL answers 404 too.
func (s *Service) lookUp(ctx context.Context, p *provider, e *dedupe.Effect, from http.Header, key []string) (*dedupe.Answer, error) {
	if answer, err := p.ask(ctx, e, from, key); answer != nil || err != nil {
		return answer, err
	}
	witness, key, err := s.witness(ctx, p, e)
	if witness == nil {
		return nil, err
	}
	if answer, err := p.ask(ctx, witness, from, key); answer != nil || err != nil {
		return nil, err
	}
	return nil, badGateway.Errorf("nothing was sent: effect %[1]s may have happened already, and the lookup also answers 404 for %[2]s, which did happen; "+
		"correct effects.%[3]s.lookup, or run: outrigger effects resolve %[1]s", e.ID, witness.ID, p.Name)
}

// witness returns a call on the same account that the provider took and must still know of, with its key. There may be none.
func (s *Service) witness(ctx context.Context, p *provider, like *dedupe.Effect) (*dedupe.Effect, []string, error) {
	// Effects come in random order, so this many are a fair sample.
	const most = 10_000
	seen := 0
	for e, err := range s.Machine.All(ctx) {
		if seen++; seen > most {
			break
		}
		if errors.Is(err, store.ErrDamaged) {
			continue
		}
		if err != nil {
			return nil, nil, err
		}
		age := time.Since(e.Sent.Time())
		taken := e.State == dedupe.Done && e.Verdict == nil && e.Label.Name == p.Name && p.LooksUp(e.Label.Path)
		if !taken || age < 2*p.Timeout || age > p.KeyWindow || !slices.Equal(accountOf(&e), accountOf(like)) {
			continue
		}
		key := strings.Split(e.Label.Key, ", ")
		// A label that is cut short or hides a credential does not give the key.
		if keyedID(p.Effect, &dedupe.Call{Method: e.Label.Method, Path: e.Label.Path}, key) != e.ID {
			key = nil
		}
		if _, ok := p.lookupOf(&e, nil, key); ok {
			return &e, key, nil
		}
	}
	return nil, nil, nil
}

func accountOf(e *dedupe.Effect) (digests []uint64) {
	for _, f := range e.Request.Fields {
		if strings.HasPrefix(f.Name, "header.") {
			digests = append(digests, f.Sum)
		}
	}
	return digests
}

// ask asks the provider whether an effect happened, with the credentials of the call that wants to know.
func (p *provider) ask(ctx context.Context, e *dedupe.Effect, from http.Header, key []string) (*dedupe.Answer, error) {
	o, ok := p.lookupOf(e, from, key)
	if !ok {
		return nil, &dedupe.Refusal{Kind: dedupe.Held, Effect: *e}
	}
	t, err := p.admit(ctx)
	if err != nil {
		return nil, err
	}
	asked := time.Now()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), p.Timeout)
	defer cancel()
	var body []byte
	resp, _, err := p.roundTrip(ctx, o)
	if err == nil {
		defer resp.Body.Close()
		body, err = readUpTo(resp.Body, resp.ContentLength, p.MaxSize)
	}
	if err != nil || resp.StatusCode >= http.StatusInternalServerError || resp.StatusCode == http.StatusTooManyRequests {
		p.end(t, absent)
		return nil, later(0, "nothing was sent: effect %s may have happened already, and the provider's lookup is not answering; try again", e.ID)
	}
	p.end(t, well)

	// A provider can still be at work on a call that we gave up on.
	settling := e.Sent.Time().Add(2 * p.Timeout).Sub(asked)
	switch {
	case resp.StatusCode == http.StatusOK && !isSearchResult(body):
		return Record(resp.StatusCode, resp.Header, body, p.MaxSize), nil
	case resp.StatusCode != http.StatusNotFound:
		return nil, badGateway.Errorf("nothing was sent: effect %[1]s may have happened already, and the lookup's answer (%[2]d) is neither 200 with the one object nor 404; "+
			"correct effects.%[3]s.lookup, or run: outrigger effects resolve %[1]s", e.ID, resp.StatusCode, p.Name)
	case settling > 0:
		return nil, later(settling, "nothing was sent: the provider does not know of effect %s, but may still be working on it; try again", e.ID)
	}
	return nil, nil
}

func (p *provider) lookupOf(e *dedupe.Effect, from http.Header, key []string) (o outbound, ok bool) {
	if key == nil && strings.Contains(p.Lookup.Reveal(), config.LookupKey) {
		return o, false
	}
	fill := func(text string, escape func(string) string) string {
		return strings.NewReplacer(config.LookupProviderKey, e.ProviderKey(), config.LookupKey, escape(strings.Join(key, ","))).Replace(text)
	}
	path, query, _ := strings.Cut(p.Lookup.Reveal(), "?")
	o = outbound{method: http.MethodGet, path: fill(path, url.PathEscape), query: fill(query, url.QueryEscape), header: forwarded(from)}
	for name := range o.header {
		if name == p.IdempotencyHeader || name == "Accept-Encoding" || strings.Contains(name, "Idempotency") ||
			strings.Contains(name, "Method") || strings.HasPrefix(name, "Content-") || strings.HasPrefix(name, "If-") {
			delete(o.header, name)
		}
	}
	_, err := normalPath(o.path)
	return o, err == nil
}

// isSearchResult spots an answer that is 200 even when it has found nothing, and that no app would take for a receipt.
func isSearchResult(body []byte) bool {
	value := gjson.ParseBytes(body)
	found, fields := false, 0
	value.ForEach(func(key, field gjson.Result) bool {
		fields++
		found = field.IsArray() && (key.Str == "data" || key.Str == "results" || key.Str == "records")
		return !found
	})
	return found || fields == 0 || value.IsArray() || value.Raw == "null"
}
