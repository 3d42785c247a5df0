package api

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/spool"
)

// stallLimit is how long a client may send or take nothing. A listing that nobody
// reads holds a snapshot of the store, which keeps the space of deleted letters.
const stallLimit = 5 * time.Minute

// onClient runs a read or a write under a new deadline, unless the request has been cut off. It looks afterwards, so as never to undo a cut.
func onClient(ctx context.Context, setDeadline func(time.Time) error, wait func()) {
	spool.WaitOnClient(ctx, stallLimit, func(left time.Duration) {
		if _ = setDeadline(time.Now().Add(left)); ctx.Err() != nil {
			_ = setDeadline(time.Now().Add(time.Second))
		}
		wait()
	})
}

// watched fails a write that the client does not take.
type watched struct {
	http.ResponseWriter
	ctx context.Context
}

func (w *watched) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *watched) Write(p []byte) (n int, err error) {
	onClient(w.ctx, http.NewResponseController(w.ResponseWriter).SetWriteDeadline, func() { n, err = w.ResponseWriter.Write(p) })
	return n, err
}

func (w *watched) Flush() {
	control := http.NewResponseController(w.ResponseWriter)
	onClient(w.ctx, control.SetWriteDeadline, func() { _ = control.Flush() })
}

// watchedBody lets a body of any length through, for as long as it keeps coming.
type watchedBody struct {
	body io.Reader
	w    http.ResponseWriter
	ctx  context.Context
}

func (b watchedBody) Read(p []byte) (n int, err error) {
	control := http.NewResponseController(b.w)
	onClient(b.ctx, control.SetReadDeadline, func() { n, err = b.body.Read(p) })
	if err == io.EOF {
		// From here the server reads only to see the client leave, and would take a timeout for that.
		_ = control.SetReadDeadline(time.Time{})
	}
	return n, err
}
