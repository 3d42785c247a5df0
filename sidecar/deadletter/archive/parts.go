package archive

import (
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

// Payload is one revision of a letter's message.
type Payload struct {
	Revision int `json:"revision"`
	Envelope
	Body Text `json:"body" doc:"Any text that is not UTF-8 is written as base64: and its encoding."`
}

// Envelope is what came with a body.
type Envelope struct {
	ContentType Text     `json:"content_type,omitempty"`
	Subject     Text     `json:"subject,omitempty"`
	Key         Text     `json:"key,omitempty"`
	MessageID   Text     `json:"message_id,omitempty"`
	Headers     []Header `json:"headers,omitempty"`
}

// Header is one broker header.
type Header struct {
	Name  Text `json:"name"`
	Value Text `json:"value"`
}

// PayloadOf returns a message as it is written.
func PayloadOf(m *message.Message, revision int) Payload {
	p := Payload{revision, Envelope{ContentType: Text(m.ContentType), Subject: Text(m.Subject), Key: Text(m.Key), MessageID: Text(m.ID)}, TextOf(m.Body)}
	for _, h := range m.Headers {
		p.Headers = append(p.Headers, Header{Text(h.Name), Text(h.Value)})
	}
	return p
}

// With returns the message that has this envelope and a body.
func (e *Envelope) With(body Text) message.Message {
	m := message.Message{Body: body.Bytes(), ContentType: string(e.ContentType), Subject: string(e.Subject), Key: string(e.Key), ID: string(e.MessageID)}
	for _, h := range e.Headers {
		m.Headers = append(m.Headers, message.Header{Name: string(h.Name), Value: string(h.Value)})
	}
	return m
}

// Attempt is message.Attempt as it is written.
type Attempt struct {
	At             time.Time      `json:"at"`
	DurationNS     int64          `json:"duration_ns"`
	Ending         message.Ending `json:"ending"`
	Class          message.Class  `json:"class,omitempty"`
	Status         int            `json:"status,omitzero" required:"false"`
	RetryAfterNS   int64          `json:"retry_after_ns,omitzero" required:"false"`
	Answer         Text           `json:"answer,omitempty"`
	HandlerVersion Text           `json:"handler_version,omitempty"`
	Spent          bool           `json:"spent"`
	Revision       int            `json:"revision,omitzero" required:"false"`
	Traceparent    string         `json:"traceparent,omitempty"`
	Batch          Text           `json:"batch,omitempty"`
	ReplayID       Text           `json:"replay_id,omitempty"`
}

// Note is something that a person did to a letter.
type Note struct {
	At       time.Time `json:"at"`
	Act      Text      `json:"act"`
	By       Text      `json:"by,omitempty"`
	Reason   Text      `json:"reason,omitempty"`
	Revision int       `json:"revision,omitzero" required:"false"`
}

func attemptsOf(calls []message.Attempt) (list []Attempt) {
	for _, c := range calls {
		o := &c.Outcome
		list = append(list, Attempt{
			At: c.At, DurationNS: int64(c.Duration), Ending: o.Ending, Class: o.Class, Status: o.Status, RetryAfterNS: int64(o.RetryAfter),
			Answer: Text(o.Answer), HandlerVersion: Text(o.HandlerVersion), Spent: c.Spent, Revision: c.Revision,
			Traceparent: traceText(c.Trace), Batch: Text(c.Batch), ReplayID: Text(c.ReplayID),
		})
	}
	return list
}

// NotesOf returns notes as they are written.
func NotesOf(notes []message.Note) []Note {
	list := make([]Note, len(notes))
	for i, n := range notes {
		list[i] = Note{n.At, Text(n.Act), Text(n.By), Text(n.Reason), n.Revision}
	}
	return list
}

func storyOf(calls []Attempt, omitted int, notes []Note) message.Story {
	story := message.Story{Omitted: omitted}
	for _, c := range calls {
		story.Calls = append(story.Calls, message.Attempt{
			At: c.At, Duration: time.Duration(c.DurationNS), Spent: c.Spent, Revision: c.Revision,
			Trace: message.ParseTrace(c.Traceparent), Batch: string(c.Batch), ReplayID: string(c.ReplayID),
			Outcome: message.Outcome{
				Ending: c.Ending, Class: c.Class, Status: c.Status, RetryAfter: time.Duration(c.RetryAfterNS),
				Answer: string(c.Answer), HandlerVersion: string(c.HandlerVersion),
			},
		})
	}
	for _, n := range notes {
		story.Notes = append(story.Notes, message.Note{At: n.At, Act: string(n.Act), By: string(n.By), Reason: string(n.Reason), Revision: n.Revision})
	}
	return story
}
