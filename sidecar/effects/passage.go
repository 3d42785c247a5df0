package effects

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/outrigger-sidecar/outrigger/dedupe"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
)

// Passage is one outbound call on its way through a door. Unless it has a Recording, the door sends
// the call once, and then calls exactly one of Answered, Lost and NotSent, even if the app has hung up.
type Passage struct {
	// Recording, if set, is the whole answer, and the provider is not called.
	Recording *dedupe.Answer
	// ProviderKey goes into each of KeyHeaders, in place of what the app sent. A call that is not protected has none.
	ProviderKey string
	KeyHeaders  []string

	service  *Service
	provider *provider
	caller   context.Context
	tie      tie
	turn     *dedupe.Turn
	slot     *slot
	ticket   ticket
}

// appKeyHeaders are where SDKs put an idempotency key of their own.
var appKeyHeaders = []string{"Idempotency-Key", "X-Idempotency-Key", "Paypal-Request-Id"}

// Mutates says whether a call must be protected, in which case Open needs its whole body.
func (s *Service) Mutates(name string, c *dedupe.Call) bool {
	if p := s.find(name); p != nil && slices.Contains(p.Pass, c.Path) {
		return false
	}
	return mutating(c)
}

func mutating(c *dedupe.Call) bool {
	overridden := c.Get("X-Http-Method-Override")+c.Get("X-Http-Method")+c.Get("X-Method-Override") != ""
	return overridden || !slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodOptions, "QUERY"}, c.Method)
}

// Open decides an outbound call to the provider with a name. ctx must end when the app hangs up.
// An error means that nothing may be sent; Refuse turns it into an answer.
func (s *Service) Open(ctx context.Context, name string, c *dedupe.Call) (*Passage, error) {
	provider, err := s.provider(name, true)
	if err != nil {
		return nil, err
	}
	p := &Passage{service: s, provider: provider, caller: ctx}
	if err = p.open(*c); err == nil {
		return p, nil
	}
	if p.slot != nil {
		p.tie.release(ctx, p.slot, nil)
	}
	return nil, s.refuse(provider, &p.tie, err)
}

func (p *Passage) open(c dedupe.Call) (err error) {
	if c.Method == http.MethodConnect || c.Method == http.MethodTrace {
		return problem.Invalid.Errorf("%s is not forwarded; point the provider's base URL here, and do not use this as an HTTP proxy", c.Method)
	}
	if c.Path, err = normalPath(c.Path); err != nil {
		return err
	}
	s, policy := p.service, p.provider.Effect
	if !s.Mutates(policy.Name, &c) {
		p.tie = s.deliveries.tie(&c, nil)
		return p.admit(p.caller)
	}
	if int64(len(c.Body)) > policy.MaxSize {
		return p.provider.tooLarge()
	}
	request, key := c.Read(policy)
	p.tie = s.deliveries.tie(&c, key)
	in := &dedupe.Intent{
		Label: dedupe.Label{Name: policy.Name, Method: c.Method, Path: c.Path}, Request: request, Policy: policy, Admit: p.admit,
		LookUp: func(ctx context.Context, e *dedupe.Effect) (*dedupe.Answer, error) {
			return s.lookUp(ctx, p.provider, e, c.Header, key)
		},
	}
	in.Origin, in.Run = p.tie.origin()
	appKey := p.findKeyHeaders(&c)

	if key != nil {
		in.ID, in.Label.Key = keyedID(policy, &c, key), dedupe.KeyLabel(policy, key)
	}
	if err := p.inherit(&c, in); err != nil {
		return err
	}
	if in.ID == "" {
		if err = p.tie.beyondDoubt(policy); policy.PassUnkeyed && key == nil && errors.Is(err, errUntied) {
			p.KeyHeaders = nil
			return p.admit(p.caller)
		}
		if err == nil {
			p.slot, err = s.number(p.caller, &p.tie, in, appKey)
		}
		if err != nil {
			return err
		}
	}

	if p.turn, err = s.begin(p.caller, &p.tie, in); err != nil {
		return err
	}
	if e := &p.turn.Effect; e.State == dedupe.Done {
		return p.serve(e)
	}
	s.sending.Add(1)
	p.ProviderKey = p.turn.Effect.ProviderKey()
	return nil
}

// begin lets a call that may be a sample's do nothing but read.
func (s *Service) begin(ctx context.Context, t *tie, in *dedupe.Intent) (*dedupe.Turn, error) {
	if !t.isSample() && !t.sampling {
		return s.Machine.Begin(ctx, in)
	}
	turn, err := s.Machine.Peek(ctx, in)
	if turn == nil && err == nil {
		err = t.sampleRefusal()
	}
	return turn, err
}

func (p *Passage) findKeyHeaders(c *dedupe.Call) (appKey string) {
	own := p.provider.IdempotencyHeader
	p.KeyHeaders, appKey = []string{own}, c.Get(own)
	for _, name := range appKeyHeaders {
		if value := c.Get(name); value != "" && name != own {
			p.KeyHeaders, appKey = append(p.KeyHeaders, name), appKey+value
		}
	}
	return appKey
}

func (p *Passage) admit(ctx context.Context) (err error) {
	origin, _ := p.tie.origin()
	if _, known := p.provider.callers.Load(origin.Route); !known {
		p.provider.callers.Store(origin.Route, true)
	}
	p.ticket, err = p.provider.admit(ctx)
	return err
}

func (p *Passage) serve(e *dedupe.Effect) error {
	if e.Answer.TooLarge {
		return problem.Conflict.Errorf("effect %[1]s happened, but its answer was larger than max_size and was not kept; "+
			"give it one with: outrigger effects resolve %[1]s --happened --body-file FILE --reason TEXT", e.ID)
	}
	if len(p.turn.Differs) > 0 {
		p.provider.count(recordedDiffering)
	} else {
		p.provider.count(recorded)
	}
	p.Recording = e.Answer
	if p.slot != nil {
		p.tie.release(p.caller, p.slot, e)
	}
	return nil
}

// Protected says whether the answer will be recorded, in which case Answered needs its body.
func (p *Passage) Protected() bool { return p.turn != nil }

// Outgoing returns the headers that the provider gets, given the app's.
func (p *Passage) Outgoing(from http.Header) http.Header {
	to := forwarded(from)
	if p.Protected() {
		for _, name := range p.KeyHeaders {
			to[name] = []string{p.ProviderKey}
		}
		// The caller that gets the recording may not take the same encodings.
		to["Accept-Encoding"] = []string{"identity"}
	}
	return to
}

// Withheld says why the app must not get an answer with a status, or returns nil.
func (p *Passage) Withheld(status int) error {
	if p.Protected() && status/100 == 3 && status != http.StatusSeeOther {
		// The app would follow it, and so repeat the call where nothing records it.
		return badGateway.Errorf("the provider answered with a redirect (%d), which is never followed; correct effects.%s.to, or the path", status, p.provider.Name)
	}
	return nil
}

// Answered records the provider's answer, and returns once that is synced. Of a body past the
// effect's max_size it needs only more than that much. If it fails, the app must not get the answer.
func (p *Passage) Answered(status int, header http.Header, body []byte) error {
	r := dedupe.ResultOf(status)
	r.Why = "the provider answered " + strconv.Itoa(status)
	if r.State == dedupe.Done && p.Protected() {
		r.Answer = Record(status, header, body, p.provider.MaxSize)
	}
	// Stripe and those that follow it keep even a 500 under its key, and say so.
	r.Stuck = status >= http.StatusInternalServerError && header.Get("Idempotent-Replayed") == "true"
	r.Repeat = r.AboutRequest && header.Get("Idempotent-Replayed") != "true" && repeatWords.Match(body[:min(len(body), 4<<10)])
	switch {
	case status >= http.StatusInternalServerError:
		return p.finish(r, failing)
	case status == http.StatusTooManyRequests:
		p.tie.excuse(p.provider, time.Second)
		return p.finish(r, absent)
	}
	return p.finish(r, well)
}

// repeatWords are how providers turn down a key that they have seen.
var repeatWords = regexp.MustCompile(`(?i)duplicate|idempoten|already`)

// Lost records that the call may have reached the provider, and that no whole answer came. why must hold nothing private.
func (p *Passage) Lost(why string) error {
	return p.finish(dedupe.Result{State: dedupe.Unknown, Why: why}, failing)
}

// NotSent records that the call certainly never reached the provider.
func (p *Passage) NotSent(why string) error {
	p.tie.excuse(p.provider, time.Second)
	return p.finish(dedupe.Result{State: dedupe.Failed, Why: why}, absent)
}

func (p *Passage) finish(r dedupe.Result, h health) error {
	if !p.Protected() && p.caller.Err() != nil {
		h = untested
	}
	p.provider.end(p.ticket, h)
	if !p.Protected() {
		p.provider.count(passed)
		return nil
	}
	err := p.service.finish(p.provider, p.turn, r)
	if p.slot != nil {
		p.tie.release(p.caller, p.slot, &p.turn.Effect)
	}
	return err
}

// finish records how a turn to send ended.
func (s *Service) finish(p *provider, turn *dedupe.Turn, r dedupe.Result) error {
	defer s.sending.Add(-1)
	err := turn.Finish(context.Background(), r)
	e := &turn.Effect
	p.count(result(e.State))
	if e.State == dedupe.Unknown {
		s.log.Warn("an effect has an unknown outcome", "effect", e.Label.Name, "id", e.ID, "why", e.Why, "held", s.needsPerson(e))
	}
	return err
}

// Mark adds the headers that tell the app what became of its call.
func (p *Passage) Mark(h http.Header) {
	switch {
	case !p.Protected():
		h[headerResult] = []string{string(passed)}
		return
	case p.Recording != nil:
		h[headerResult] = []string{string(recorded)}
	default:
		h[headerResult] = []string{string(p.turn.Effect.State)}
	}
	h[headerID] = []string{string(p.turn.Effect.ID)}
	if p.Recording != nil && len(p.turn.Differs) > 0 {
		h[headerDiffers] = []string{strings.Trim(strconv.QuoteToASCII(named(p.turn.Differs)), `"`)}
	}
}

const (
	headerResult  = "Outrigger-Effect"
	headerID      = "Outrigger-Effect-Id"
	headerDiffers = "Outrigger-Effect-Differs"
)
