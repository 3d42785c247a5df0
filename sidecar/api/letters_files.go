package api

import (
	"context"
	"io"
	"iter"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter"
	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter/archive"
	"github.com/outrigger-sidecar/outrigger/sidecar/selection"
)

// ExportRequest is the body of an export.
type ExportRequest struct {
	Selection selection.Query `json:"selection,omitzero" required:"false"`
	Reason    string          `json:"reason,omitempty" doc:"Why, for the audit log."`
}

type importInput struct {
	Reason string `query:"reason" doc:"Why, for the audit log."`
	DryRun bool   `query:"dry_run"`
	file   io.Reader
}

// Resolve takes the body as a stream, which is still being read while reports are written.
func (in *importInput) Resolve(ctx huma.Context) []error {
	r, w := humago.Unwrap(ctx)
	_ = http.NewResponseController(w).EnableFullDuplex()
	in.file = watchedBody{r.Body, w, r.Context()}
	return nil
}

const csvType = "text/csv"

func (s *Server) addLetterFiles(service *deadletter.Service) {
	s.many(operation("export-letters", "POST /v1/letters/export", "Export letters whole and unmasked, and audit that"),
		func(ctx context.Context, c access.Caller, in *struct{ Body ExportRequest }) iter.Seq2[archive.Record, error] {
			return service.Export(ctx, c, in.Body.Selection, in.Body.Reason)
		})

	asCSV := operation("export-letters-csv", "POST /v1/letters/export.csv", "Export letters as CSV that is safe in a spreadsheet")
	asCSV.Responses = map[string]*huma.Response{"200": {Description: "One letter a row, or several rows for a large one.", Content: map[string]*huma.MediaType{csvType: {}}}}
	s.register(asCSV, func(ctx context.Context, in *struct{ Body ExportRequest }) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(hc huma.Context) {
			s.writeCSV(hc, asCSV, service.Export(ctx, callerOf(ctx), in.Body.Selection, in.Body.Reason))
		}}, nil
	})

	importing := operation("import-letters", "POST /v1/letters/import", "Import an export, in either format")
	s.many(importing, func(ctx context.Context, c access.Caller, in *importInput) iter.Seq2[deadletter.Report, error] {
		return service.Import(ctx, c, archive.Read(in.file), deadletter.ImportOptions{Reason: in.Reason, DryRun: in.DryRun})
	})
	// Set afterwards, so that huma describes the body without reading it.
	s.later(func() {
		s.api.OpenAPI().Paths[importing.Path].Post.RequestBody = &huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{Lines: {}, csvType: {}}}
	})
}

// writeCSV cuts the connection on an error after the first record, so that no client takes a part for the whole.
func (s *Server) writeCSV(hc huma.Context, op huma.Operation, records iter.Seq2[archive.Record, error]) {
	hc.SetHeader("Content-Type", csvType+"; charset=utf-8")
	out, started := archive.NewCSVWriter(hc.BodyWriter()), false
	for record, err := range records {
		if err != nil {
			if failure := s.explain(hc.Context(), op, err); !started {
				_ = huma.WriteErr(s.api, hc, failure.GetStatus(), failure.Error())
				return
			}
		}
		if started = true; err != nil || out.Write(&record) != nil {
			panic(http.ErrAbortHandler)
		}
	}
	_ = out.Flush()
}
