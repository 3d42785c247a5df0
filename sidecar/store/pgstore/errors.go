package pgstore

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// The error codes that are told apart. The first two are raised by the store's own functions.
const (
	noLease        = "OR001"
	outOfTurn      = "OR002"
	noPrivilege    = "42501"
	noTable        = "42P01"
	tableExists    = "42P07"
	noDatabase     = "3D000"
	wrongPassword  = "28P01"
	unknownSetting = "42704"
)

func codeOf(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

// explain marks an error that is the server's absence.
func explain(err error) error {
	code := codeOf(err)
	_, network := errors.AsType[net.Error](err)
	// It is starting or stopping, is out of connections, has become a standby, or its pooler has lost it.
	refused := strings.HasPrefix(code, "57P") || code == "53300" || code == "25006" || strings.HasPrefix(code, "08")
	if refused || code == "" && (network || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, pgconn.ErrConnClosed)) {
		return fmt.Errorf("%w: %w", store.ErrAway, err)
	}
	return err
}

func neverSent(err error) bool {
	_, unconnected := errors.AsType[*pgconn.ConnectError](err)
	return unconnected
}

// complain logs an error that the database's absence, which keepLease reports, does not explain.
func (s *Store) complain(ctx context.Context, what string, err error) {
	if err != nil && ctx.Err() == nil && s.Problem() == nil && !errors.Is(err, store.ErrAway) {
		s.opts.Log.Error(what, "error", err)
	}
}

func cure(err error, t target) string {
	c := t.config.ConnConfig
	switch codeOf(err) {
	case noDatabase:
		return "; make it with: createdb " + cmp.Or(c.Database, c.User)
	case wrongPassword:
		return "; correct the user and password in the URL, or set PGPASSWORD"
	case noPrivilege:
		return fmt.Sprintf("; have the database's owner run: CREATE SCHEMA %s AUTHORIZATION %q", t.schema, c.User)
	case unknownSetting:
		return "; correct or remove that parameter of the URL"
	case tableExists:
		return "; that schema holds something else, so name another with ?schema="
	}
	if _, distrusted := errors.AsType[*tls.CertificateVerificationError](err); distrusted {
		return "; use the host name in the server's certificate, and give its authority's file as sslrootcert"
	}
	if errors.Is(err, store.ErrAway) {
		return "; check the host and port, and that the server is running"
	}
	return ""
}
