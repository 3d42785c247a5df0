// Package laravel reads Laravel's failed_jobs table, from its database or from an export.
package laravel

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/outrigger-sidecar/outrigger/sidecar/backlog"
	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter/archive"
	"github.com/outrigger-sidecar/outrigger/sidecar/field"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

// Options say how to read the table.
type Options struct {
	// Table is its name in a database.
	Table string
	// Queue, if set, leaves the jobs of other queues alone.
	Queue string
	// Zone is the app's, in which Laravel writes failed_at. Nil is UTC.
	Zone *time.Location
	// DateOrder settles a date such as 01/02/2027.
	DateOrder DateOrder
}

// job is one row, as text.
type job struct{ id, uuid, connection, queue, payload, exception, failedAt string }

// column returns the field for a column's name in any spelling, or nil.
func (j *job) column(name string) *string {
	switch strings.ToLower(separators.Replace(name)) {
	case "id":
		return &j.id
	case "uuid":
		return &j.uuid
	case "connection":
		return &j.connection
	case "queue":
		return &j.queue
	case "payload":
		return &j.payload
	case "exception":
		return &j.exception
	case "failedat":
		return &j.failedAt
	}
	return nil
}

var separators = strings.NewReplacer("_", "", " ", "", "-", "")

func (j *job) set(name, value string) {
	if column := j.column(name); column != nil {
		if *column = strings.Trim(value, " \t\r\n\u00a0"); *column == "NULL" || *column == `\N` {
			*column = ""
		}
	}
}

func (o *Options) wants(j *job) bool { return o.Queue == "" || j.queue == o.Queue }

// row checks a job. Its errors quote nothing of the payload.
func (o *Options) row(j *job) backlog.Row {
	if !gjson.Valid(j.payload) && gjson.Valid(mysqlEscapes.Replace(j.payload)) {
		j.payload, j.exception = mysqlEscapes.Replace(j.payload), mysqlEscapes.Replace(j.exception)
	}
	failed, err := o.parseTime(j.failedAt)
	payload := gjson.Parse(j.payload)
	switch {
	case j.payload == "":
		err = errors.New("the payload is missing")
	case !utf8.ValidString(j.payload):
		err = errors.New("the payload is not UTF-8; save the file as UTF-8")
	case !gjson.Valid(j.payload) || !payload.IsObject():
		err = errors.New("the payload is not a whole JSON object; if a tool cut it short, as spreadsheets do at 32,767 characters, import from the database")
	}
	if err != nil {
		return backlog.Row{Err: err}
	}

	m := message.Message{
		Body: archive.Text(j.payload).Bytes(), ContentType: "application/json", Subject: j.queue, ID: cmp.Or(payload.Get("uuid").Str, strings.ToLower(j.uuid)),
		Enqueued: field.Time(cmp.Or(payload.Get("createdAt").String(), payload.Get("pushedAt").String())),
	}
	if j.connection != "" {
		m.Headers = []message.Header{{Name: "laravel-connection", Value: j.connection}}
	}
	// Before version 7 a job had no UUID. The hash tells apart the rows of a table whose numbers started again.
	if id, err := strconv.ParseFloat(j.id, 64); m.ID == "" && err == nil {
		m.Position = fmt.Sprintf("failed_jobs/%.0f/%.8x", id, sha256.Sum256(m.Body))
	}
	// Only the Redis driver counts in the payload, up to the attempt before the last.
	attempts := payload.Get("maxTries").Int()
	if counted := payload.Get("attempts"); counted.Exists() {
		attempts = counted.Int() + 1
	}
	return backlog.Row{
		Message: m, Type: cmp.Or(payload.Get("displayName").Str, payload.Get("job").Str),
		Class: message.Transient, Reason: j.exception, Attempts: int(max(attempts, 1)), Failed: failed,
	}
}

// mysqlEscapes undoes what the mysql client does to text when its output is a file.
var mysqlEscapes = strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\t`, "\t", `\0`, "\x00")
