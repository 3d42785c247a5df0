package api

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"io"
	"regexp"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter"
	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter/archive"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
)

// huma takes about eight times the size of what it reads or writes, so messages' bodies go around it.

type liftedKey struct{}

// bodyAt returns the body that a request had in a place, given what huma found there.
func bodyAt(ctx context.Context, place jsontext.Pointer, found archive.Text) archive.Text {
	bodies, _ := ctx.Value(liftedKey{}).(archive.Lifted)
	return bodies.At(place, found)
}

// lift returns a request without the bodies in some places, if that leaves little enough for huma.
func lift(request []byte, places *regexp.Regexp) (rest []byte, bodies archive.Lifted, err error) {
	parts, bodies, err := archive.Lift(request, places)
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	if size > maxParsed {
		return nil, nil, problem.TooLarge.Errorf("the request is too large: apart from messages' bodies, the limit is %d MiB; send less at a time", maxParsed>>20)
	}
	return slices.Concat(parts...), bodies, err
}

// formats are huma's own, but for the one answer that can hold a whole body.
func formats() map[string]huma.Format {
	format := huma.DefaultJSONFormat
	format.Marshal = func(w io.Writer, answer any) error {
		if story, ok := answer.(deadletter.Story); ok && story.Revealed {
			return archive.WriteJSON(w, &story, jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
		}
		return huma.DefaultJSONFormat.Marshal(w, answer)
	}
	return map[string]huma.Format{"application/json": format, "json": format}
}
