// Package client calls a sidecar's admin API.
package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter/archive"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
	"github.com/outrigger-sidecar/outrigger/sidecar/spool"
)

// Client is an operator's connection to one sidecar.
type Client struct {
	base  string
	token string
	http  *http.Client
}

// Request is one call.
type Request struct {
	// Method is GET if empty.
	Method string
	// Path must have its variable parts escaped.
	Path        string
	Query       url.Values
	Body        io.Reader
	ContentType string
	// Length is that of a Body whose type does not tell it, if it is known.
	Length int64
}

// Post returns a request with a JSON body.
func Post[T any](path string, body T) Request {
	text, err := json.Marshal(body, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(err) // request types all have a JSON form
	}
	return Request{Method: http.MethodPost, Path: path, Body: bytes.NewReader(text), ContentType: "application/json"}
}

// PostBodies is Post for a request that holds messages' bodies, which it writes as they are sent. The request must be made.
func PostBodies[T any](path string, body T) Request {
	write := func(w io.Writer) error { return archive.WriteJSON(w, body, jsontext.AllowInvalidUTF8(true)) }
	// Told the length, the sidecar reads it into one buffer.
	var length counter
	if err := write(&length); err != nil {
		panic(err) // request types all have a JSON form
	}
	r, w := io.Pipe()
	go func() { w.CloseWithError(write(w)) }()
	return Request{Method: http.MethodPost, Path: path, Body: r, ContentType: "application/json", Length: int64(length)}
}

type counter int64

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}

// Open makes a call and returns the body of a successful answer. A refusal is a *problem.Error.
func (c *Client) Open(ctx context.Context, r Request) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, r.Method, c.base+r.Path, r.Body)
	if err != nil {
		return nil, err
	}
	req.ContentLength = cmp.Or(r.Length, req.ContentLength)
	req.URL.RawQuery = r.Query.Encode()
	req.Header.Set("Authorization", "Bearer "+c.token)
	if r.ContentType != "" {
		req.Header.Set("Content-Type", r.ContentType)
	}
	resp, err := c.http.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("cannot reach the sidecar at %s: %w; %s", c.base, failed.Err, cure(err))
	}
	if err != nil {
		return nil, err
	}
	if resp.StatusCode/100 != 2 {
		defer resp.Body.Close()
		return nil, c.refusal(resp)
	}
	return resp.Body, nil
}

func (c *Client) refusal(resp *http.Response) error {
	var doc struct {
		problem.Document
		Errors []struct {
			Message  string `json:"message"`
			Location string `json:"location"`
		} `json:"errors"`
	}
	_ = json.UnmarshalRead(io.LimitReader(resp.Body, 1<<20), &doc)
	text := []string{cmp.Or(doc.Detail, fmt.Sprintf("%s answered %s; check that this is the admin port of a sidecar of this version", c.base, resp.Status))}
	for _, e := range doc.Errors {
		text = append(text, e.Location+": "+e.Message)
	}
	return &problem.Error{Kind: problem.Kind(resp.StatusCode), Text: strings.Join(text, "; ")}
}

// One makes a call that answers with one object.
func (c *Client) One[T any](ctx context.Context, r Request) (answer T, err error) {
	body, err := c.Open(ctx, r)
	if err != nil {
		return answer, err
	}
	defer body.Close()
	if err := json.UnmarshalRead(body, &answer); err != nil {
		return answer, fmt.Errorf("cannot read the answer of %s: %w", c.base, err)
	}
	return answer, nil
}

// OneWithBodies is One for an answer that holds messages' bodies in some places. See archive.Lift.
func (c *Client) OneWithBodies[T any](ctx context.Context, r Request, places *regexp.Regexp) (answer T, bodies archive.Lifted, err error) {
	body, err := c.Open(ctx, r)
	if err != nil {
		return answer, nil, err
	}
	defer body.Close()
	var text spool.Spool
	var rest [][]byte
	if _, err = io.Copy(&text, body); err == nil {
		rest, bodies, err = archive.Lift(text.Bytes(), places)
	}
	if err = cmp.Or(err, json.Unmarshal(slices.Concat(rest...), &answer)); err != nil {
		return answer, nil, fmt.Errorf("cannot read the answer of %s: %w", c.base, err)
	}
	return answer, bodies, nil
}

// Lines makes a call that answers with a list, and yields each item's JSON, valid until the next.
func (c *Client) Lines(ctx context.Context, r Request) iter.Seq2[jsontext.Value, error] {
	return func(yield func(jsontext.Value, error) bool) {
		body, err := c.Open(ctx, r)
		if err != nil {
			yield(nil, err)
			return
		}
		defer body.Close()
		decoder := jsontext.NewDecoder(bufio.NewReaderSize(body, 64<<10))
		for {
			line, err := decoder.ReadValue()
			switch {
			case errors.Is(err, io.EOF):
				return
			case err != nil:
				err = fmt.Errorf("the answer broke off, so the list is incomplete: %w", err)
			case bytes.HasPrefix(line, []byte(`{"stream_error":`)):
				var last struct {
					Error string `json:"stream_error"`
				}
				err = errors.Join(json.Unmarshal(line, &last), errors.New(last.Error))
			}
			if !yield(line, err) || err != nil {
				return
			}
		}
	}
}

// Many is Lines with each item decoded.
func (c *Client) Many[T any](ctx context.Context, r Request) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for line, err := range c.Lines(ctx, r) {
			var item T
			if err == nil {
				err = json.Unmarshal(line, &item)
			}
			if !yield(item, err) || err != nil {
				return
			}
		}
	}
}
