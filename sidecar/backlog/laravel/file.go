package laravel

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/outrigger-sidecar/outrigger/sidecar/backlog"
	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter"
	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter/archive"
)

// HeadSize is as much of a file as IsExport and IsSQLite want to see.
const HeadSize = 1 << 20

// IsExport says whether a file that begins so is CSV or JSON of failed_jobs, and not what dlq export writes.
func IsExport(head []byte) bool {
	head, _ = io.ReadAll(archive.WithoutBOM(bytes.NewReader(head))) // a character cut in two is no matter
	if !isJSON(head) {
		return archive.HasHeader(head, isHeader)
	}
	return !bytes.Contains(head, []byte(`"event_key"`)) && !gjson.GetBytes(head, "route").Exists() &&
		(bytes.Contains(bytes.ToLower(head), []byte(`"payload"`)) || string(bytes.TrimSpace(head)) == "[]")
}

func isJSON(head []byte) bool {
	head = bytes.TrimSpace(head)
	// A title may begin with a bracket too.
	inside := bytes.TrimLeft(head, "[ \t\r\n")
	return bytes.HasPrefix(inside, []byte("{")) || bytes.HasPrefix(inside, []byte("]"))
}

func isHeader(names []string) bool { return len(names) > 1 && slices.Contains(names, "payload") }

// File is a backlog.Origin.
type File struct {
	name string
	next func() (backlog.Row, error, bool)
	stop func()
}

// NewFile reads an export.
func NewFile(name string, r io.Reader, o Options) *File {
	f := &File{name: name}
	f.next, f.stop = iter.Pull2(func(yield func(backlog.Row, error) bool) {
		in := bufio.NewReaderSize(archive.WithoutBOM(r), HeadSize)
		head, _ := in.Peek(HeadSize) // an error comes again with the next read
		read := readCSV
		if isJSON(head) {
			read = readJSON
		}
		err := read(in, func(line int, j *job, err error) bool {
			row := backlog.Row{Err: err}
			if err == nil {
				if !o.wants(j) {
					return true
				}
				if row = o.row(j); row.Err == nil && !intact(commandOf(j.payload)) {
					row.Err = errors.New("the payload's text has been changed, so PHP could not read the job; export it again as UTF-8, or import from the database")
				}
			}
			row.Line = line
			return yield(row, nil)
		})
		if err != nil {
			yield(backlog.Row{}, err)
		}
	})
	return f
}

var commandPlace = regexp.MustCompile(`^/data/command$`)

// commandOf returns the job as PHP serialized it. gjson would copy a long one twice.
func commandOf(payload string) string {
	_, long, _ := archive.Lift(archive.Text(payload).Bytes(), commandPlace)
	for _, command := range long {
		return string(command)
	}
	return gjson.Get(payload, "data.command").Str
}

var phpString = regexp.MustCompile(`[;{}]s:(\d{1,9}):"`)

// intact checks the length that PHP wrote before each string of a serialized job, which catches a tool that has changed characters.
func intact(command string) bool {
	for {
		match := phpString.FindStringSubmatchIndex(command)
		if match == nil {
			return true
		}
		length, _ := strconv.Atoi(command[match[2]:match[3]])
		if command = command[min(match[1]+length, len(command)):]; !strings.HasPrefix(command, `";`) {
			return false
		}
	}
}

// visitor is told of each job, or of why a line holds none. It returns false to end the read.
type visitor func(line int, j *job, err error) bool

func readCSV(in *bufio.Reader, visit visitor) error {
	for row, err := range archive.ReadTable(in, isHeader) {
		if err != nil {
			return err
		}
		var j job
		for i, name := range row.Names {
			if j.column(name) != nil && slices.Index(row.Names, name) != i {
				return errors.New("two columns are named " + name + "; keep one")
			}
			if j.set(name, row.Cell(i)); row.Err == nil && i >= len(row.Cells) && j.column(name) != nil {
				row.Err = errors.New("the row ends before the column " + name)
			}
		}
		if !visit(row.Line, &j, row.Err) {
			break
		}
	}
	return nil
}

// Next implements backlog.Origin.
func (f *File) Next(context.Context) (rows []backlog.Row, err error) {
	for size := int64(0); len(rows) < deadletter.MaxBatch && size < deadletter.MaxBatchBytes; {
		row, err, more := f.next()
		if !more || err != nil {
			return rows, err
		}
		rows, size = append(rows, row), size+row.Message.Size()+int64(len(row.Reason))
	}
	return rows, nil
}

func (f *File) String() string { return "Laravel's " + f.name }

// Close implements backlog.Origin.
func (f *File) Close() error {
	f.stop()
	return nil
}
