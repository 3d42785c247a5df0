package pgstore

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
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

// noTLS is pgx's wording, for which it has no type.
const noTLS = "server refused TLS connection"

var noTLSLine = regexp.MustCompile(`\n.*` + noTLS)

// loginError puts the tries to connect on one line. It leaves out a refusal of TLS if the URL can do without.
type loginError struct{ *pgconn.ConnectError }

func (e loginError) Unwrap() error { return e.ConnectError }

func (e loginError) Error() string {
	text := e.ConnectError.Error()
	if e.Config.TLSConfig == nil || slices.ContainsFunc(e.Config.Fallbacks, func(f *pgconn.FallbackConfig) bool { return f.TLSConfig == nil }) {
		text = noTLSLine.ReplaceAllString(text, "")
	}
	return strings.NewReplacer(":\n\t", ": ", "\n\t", "; ").Replace(text)
}

// explain marks an error that is the server's absence.
func explain(err error) error {
	if e, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		err = loginError{e}
	}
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

func (t target) cannotOpen(err error) error {
	return fmt.Errorf("cannot open the store at %s: %w%s", t, err, cure(err, t))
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
	if strings.Contains(err.Error(), noTLS) {
		return "; turn on ssl in the server or its pooler, or on a network that you trust set sslmode=disable"
	}
	if errors.Is(err, store.ErrAway) {
		return "; check the host and port, and that the server is running"
	}
	return ""
}
