package api

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"regexp"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter/archive"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
	"github.com/outrigger-sidecar/outrigger/sidecar/spool"
)

const (
	// maxValues is about as many as fit in a request of the usual size. A parsed value takes many times its own bytes.
	maxValues = 500_000
	// maxParsed is the most that huma is given. It fits an effect's largest recording, in base64.
	maxParsed = 24 << 20
)

// allowLarge lets an operation take a large request. Its bodies are in the places that match, if any do, and it must read those with bodyAt.
func allowLarge(op *huma.Operation, within time.Duration, places *regexp.Regexp) {
	limit := int64(maxParsed)
	if places != nil {
		limit = archive.MaxLine
	}
	op.MaxBodyBytes, op.BodyReadTimeout = limit, within
	op.Middlewares = append(op.Middlewares, func(ctx huma.Context, next func(huma.Context)) {
		r, w := humago.Unwrap(ctx)
		request, err := readWhole(ctx, limit, within)
		var bodies archive.Lifted
		large := len(request) >= spool.Large
		if err == nil {
			request, bodies, err = lift(request, places)
		}
		if err == nil && large {
			err = spool.In.Take(ctx.Context()) // for the work on it, now that the request as it came can go
		}
		_, refused := errors.AsType[*problem.Error](err)
		switch {
		case err == nil:
			r.Body = io.NopCloser(bytes.NewReader(request))
			next(huma.WithValue(ctx, liftedKey{}, bodies))
			return
		case errors.Is(err, spool.ErrTooLong):
			err = problem.TooLarge.Errorf("the request is too large: the limit is %d MiB; send less at a time", limit>>20)
		case errors.Is(err, os.ErrDeadlineExceeded):
			err = problem.Kind(http.StatusRequestTimeout).Errorf("the body did not arrive within %s; send less at a time", within)
		case !refused:
			err = problem.Invalid.Errorf("the body did not arrive whole (%s); send it again", err)
		}
		w.Header().Set("Connection", "close")
		problem.Write(w, err)
	})
}

// readWhole waits for the request's turn if it may be large. Its time runs from then.
func readWhole(ctx huma.Context, limit int64, within time.Duration) ([]byte, error) {
	r, _ := humago.Unwrap(ctx)
	if r.ContentLength > limit {
		return nil, spool.ErrTooLong
	}
	if r.ContentLength < 0 || r.ContentLength >= spool.Large {
		// The service would refuse a viewer too, but only after the others had waited for this body.
		if err := callerOf(ctx.Context()).Need(config.RoleOperator, "change letters or effects"); err != nil {
			return nil, err
		}
		if err := spool.In.Take(ctx.Context()); err != nil {
			return nil, err
		}
	}
	_ = ctx.SetReadDeadline(time.Now().Add(within))
	in := &valueCounter{in: r.Body}
	if r.ContentLength < 0 {
		return spool.ReadAll(in, limit)
	}
	request := bytes.NewBuffer(make([]byte, 0, r.ContentLength+bytes.MinRead))
	_, err := request.ReadFrom(in)
	return request.Bytes(), err
}

var errTooManyValues = problem.TooLarge.Errorf("the request is too large: it has more than %d JSON values; send less at a time", maxValues)

// valueCounter fails once JSON has too many values. A decoder would hold each string whole to count them.
type valueCounter struct {
	in              io.Reader
	values          int
	quoted, escaped bool
}

func (c *valueCounter) Read(p []byte) (int, error) {
	n, err := c.in.Read(p)
	for _, b := range p[:n] {
		switch {
		case c.escaped:
			c.escaped = false
		case b == '"':
			c.quoted = !c.quoted
		case c.quoted:
			c.escaped = b == '\\'
		case b == ',', b == '[', b == '{':
			c.values++
		}
	}
	if c.values > maxValues {
		return n, errTooManyValues
	}
	return n, err
}

// withoutEcho keeps a refusal from quoting the request, which can be large, and can hold a payload.
func withoutEcho(_ huma.Context, _ string, answer any) (any, error) {
	if refusal, ok := answer.(*huma.ErrorModel); ok {
		for _, detail := range refusal.Errors {
			detail.Value = nil
		}
	}
	return answer, nil
}
