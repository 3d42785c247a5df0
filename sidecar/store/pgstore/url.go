package pgstore

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// defaultSchema is also how the SQL in this package spells whichever schema is in use.
	defaultSchema = "outrigger"
	defaultConns  = 5
)

var schemaName = regexp.MustCompile(`^[a-z_][a-z0-9_]{0,62}$`)

// target is a parsed URL.
type target struct {
	config *pgxpool.Config
	schema string
}

// Check says what is wrong with a URL, without connecting.
func Check(rawURL string) error {
	if _, err := parse(rawURL); err != nil {
		return fmt.Errorf("store: %w", err)
	}
	return nil
}

// Describe names the store at a URL, without secrets.
func Describe(rawURL string) string {
	t, err := parse(rawURL)
	if err != nil {
		return "PostgreSQL"
	}
	return t.String()
}

func parse(rawURL string) (target, error) {
	u, err := url.Parse(rawURL)
	if err != nil || cutsPassword(u) {
		return target{}, errors.New("not a URL; write it as in postgres://user:password@host:5432/database, with any of @ / ? # % in the password percent-encoded")
	}
	query := u.Query()
	t := target{schema: defaultSchema}
	if query.Has("schema") {
		t.schema = query.Get("schema")
	}
	if !schemaName.MatchString(t.schema) {
		return t, errors.New("schema must be up to 63 lower-case letters, digits and _, and not start with a digit")
	}
	if t.config, err = pgxpool.ParseConfig(rawURL); err != nil {
		// The outer error quotes the URL.
		if inner := errors.Unwrap(err); inner != nil {
			return t, fmt.Errorf("a parameter of the URL is wrong: %w", inner)
		}
		return t, errors.New("a parameter of the URL is wrong; check sslmode, target_session_attrs and those that start with pool_")
	}
	if !query.Has("pool_max_conns") {
		t.config.MaxConns = defaultConns
	}
	conn := t.config.ConnConfig
	delete(conn.RuntimeParams, "schema")
	if conn.RuntimeParams["application_name"] == "" {
		conn.RuntimeParams["application_name"] = "outrigger"
	}
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = 10 * time.Second
	}
	// No statement is prepared under a name, which a pooler in transaction mode would lose.
	conn.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	return t, nil
}

// cutsPassword says whether an unescaped mark has ended the host early, which would make a password's parts the host and the database.
func cutsPassword(u *url.URL) bool {
	name, _, _ := strings.Cut(u.RawQuery, "=")
	return strings.Contains(u.EscapedPath()+name+u.Fragment, "@")
}

func (t target) String() string {
	c := t.config.ConnConfig
	return fmt.Sprintf("postgres://%s/%s?schema=%s", net.JoinHostPort(c.Host, strconv.Itoa(int(c.Port))), c.Database, t.schema)
}
