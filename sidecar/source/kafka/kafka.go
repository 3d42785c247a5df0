// Package kafka reads a Kafka topic as one member of a consumer group.
package kafka

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/outrigger-sidecar/outrigger/sidecar/source"
	"github.com/outrigger-sidecar/outrigger/sidecar/source/internal/endpoint"
)

var spec = endpoint.Spec{
	Plain: "kafka", Secure: "kafkas", PlainPort: 9092, SecurePort: 9093,
	Required: []string{"topic", "group"},
	Optional: []string{"start", "sasl", "session_timeout"},
	Example:  "kafka://host:9092?topic=orders&group=billing",
}

const (
	clientID              = "outrigger"
	defaultSessionTimeout = 20 * time.Second
)

var topicName = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)

type topic struct {
	*endpoint.Endpoint
	name, group    string
	login          sasl.Mechanism // nil if the URL has no user
	start          *endpoint.Start
	sessionTimeout time.Duration
	places         Places
	// deleted is the ID that the topic had before we saw it go.
	deleted atomic.Pointer[topicID]
}

// topicID tells a topic from an earlier one of its name. It is zero before Kafka 2.8.
type topicID = [16]byte

// New checks a kafka:// or kafkas:// URL.
func New(rawURL string) (source.Source, error) { return parse(rawURL, spec) }

// NewSink is New for a URL that is only written to, and so needs no group.
func NewSink(rawURL string) (source.Source, error) {
	return parse(rawURL, spec.Writing("group", "kafka://host:9092?topic=orders"))
}

func parse(rawURL string, spec endpoint.Spec) (source.Source, error) {
	e, err := endpoint.Parse(rawURL, spec)
	if err != nil {
		return nil, err
	}
	t := &topic{Endpoint: e, name: e.Param("topic"), group: e.Param("group"), sessionTimeout: defaultSessionTimeout}
	if e.Path != "" {
		return nil, fmt.Errorf("the URL takes no path; name the topic as in %s", spec.Example)
	}
	if len(t.name) > 249 || !topicName.MatchString(t.name) {
		return nil, errors.New("topic= must name one topic, in up to 249 letters, digits, dots, hyphens and underscores; give each topic a route")
	}
	if text := e.Param("session_timeout"); text != "" {
		if t.sessionTimeout, err = time.ParseDuration(text); err != nil || t.sessionTimeout < time.Second || t.sessionTimeout > time.Hour {
			return nil, fmt.Errorf("session_timeout=%q must be a duration from 1s to 1h, such as 20s", text)
		}
	}
	if t.login, err = loginOf(e); err != nil {
		return nil, err
	}
	if t.start, err = e.Start(); err != nil {
		return nil, err
	}
	return t, nil
}

func loginOf(e *endpoint.Endpoint) (sasl.Mechanism, error) {
	mechanism := strings.ToLower(e.Param("sasl"))
	switch {
	case e.User == "" && e.Password == "" && mechanism == "":
		return nil, nil
	case e.User == "" || e.Password == "":
		return nil, errors.New("a SASL login needs both parts of user:password@ before the host")
	}
	switch auth := (scram.Auth{User: e.User, Pass: e.Password}); mechanism {
	case "", "plain":
		return plain.Auth{User: e.User, Pass: e.Password}.AsMechanism(), nil
	case "scram-sha-256":
		return auth.AsSha256Mechanism(), nil
	case "scram-sha-512":
		return auth.AsSha512Mechanism(), nil
	}
	return nil, errors.New("sasl= must be plain, scram-sha-256 or scram-sha-512")
}

// OrdersByKey is true because a key's records share a partition.
func (t *topic) OrdersByKey() bool { return true }
