package pgstore_test

import (
	"strings"
	"testing"

	"github.com/outrigger-sidecar/outrigger/sidecar/store/pgstore"
)

func TestTryNeedsTheRightsOfOpenAndWritesNothing(t *testing.T) {
	t.Parallel()
	opts, schema := options(t)
	opts.URL = strings.NewReplacer("postgres@", schema+"@", "=disable", "=prefer").Replace(opts.URL)
	readOnly := opts
	readOnly.URL += "&default_transaction_read_only=on"
	refuses := func(cause string) {
		t.Helper()
		if err := pgstore.Try(t.Context(), readOnly); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "TLS") {
			t.Errorf("got %v, want an error with %q, and no word of TLS", err, cause)
		}
	}
	refuses("does not exist")
	execute(t, "CREATE ROLE %s LOGIN", schema)
	refuses("CREATE SCHEMA")
	execute(t, "CREATE SCHEMA %[1]s AUTHORIZATION %[1]s", schema)
	must(0, pgstore.Try(t.Context(), readOnly))(t)
	open(t, opts)
	must(0, pgstore.Try(t.Context(), readOnly))(t)
}
