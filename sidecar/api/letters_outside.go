package api

import (
	"context"
	"encoding/json/jsontext"
	"fmt"
	"iter"
	"regexp"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter"
)

// addOutside adds the operations that move letters between the store and other systems.
func (s *Server) addOutside(service *deadletter.Service) {
	const readTimeout = 5 * time.Minute

	foreign := operation("import-foreign", "POST /v1/letters/import/foreign", "Import a batch of another system's dead letters")
	allowLarge(&foreign, readTimeout, regexp.MustCompile(`^/letters/\d+/body$`))
	s.one(foreign, func(ctx context.Context, c access.Caller, in *struct{ Body deadletter.ForeignBatch }) (deadletter.Verdicts, error) {
		for i := range in.Body.Letters {
			l := &in.Body.Letters[i]
			l.Body = bodyAt(ctx, jsontext.Pointer(fmt.Sprintf("/letters/%d/body", i)), l.Body)
		}
		return service.ImportForeign(ctx, c, &in.Body)
	})

	done := operation("import-done", "POST /v1/letters/import/done", "Enter events that are known to be done, and resolve their letters")
	allowLarge(&done, readTimeout, nil)
	s.many(done, func(ctx context.Context, c access.Caller, in *struct{ Body deadletter.DoneList }) iter.Seq2[deadletter.Report, error] {
		return service.ImportDone(ctx, c, &in.Body)
	})

	s.many(operation("drain-to", "POST /v1/drain/to", "Drain a route, and hand all that waits on it to a broker"),
		func(ctx context.Context, c access.Caller, in *struct{ Body deadletter.HandBackRequest }) iter.Seq2[deadletter.Report, error] {
			return service.HandBack(ctx, c, in.Body)
		})
}
