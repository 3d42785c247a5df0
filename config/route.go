package config

import (
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

// Inbox is the from value of a route that reads the embedded queue.
const Inbox = "inbox"

// Route joins one queue to one consumer.
type Route struct {
	Name string
	// From is Inbox or a broker's URL.
	From Secret
	To   Target
	// Health is the zero Target when the consumer has no health check.
	Health      Target
	Dialect     Dialect
	Concurrency int
	Timeout     time.Duration
	// TaskPaths are where a message may ask to go in the sqsd dialect.
	TaskPaths []string
	Dapr      DaprSubscription
	// ContentType is for messages that carry none.
	ContentType string
	// Headers are added to every call. A token is here too, as Authorization.
	Headers        []Header
	HandlerVersion string
	// MaxAge is zero when messages never expire.
	MaxAge     time.Duration
	MaxSize    int64
	MaxWaiting int64
	// Rate is the most calls a second, or zero for no limit.
	Rate float64
	// Schema is nil when any body will do.
	Schema *jsonschema.Schema
	// Outcomes overrides what a status means.
	Outcomes map[int]StatusOutcome
	Fields   Fields
	// SafeFields are shown unmasked.
	SafeFields   []Field
	Retry        Retry
	DedupeWindow time.Duration
	// Forget lists the earlier names and identity fields whose events the route need not recognise.
	Forget []string
	// ContinueOnDead lets a key's later messages pass its dead letter.
	ContinueOnDead bool
	Replay         Replay
	Owner          Owner
	Alerts         Alerts
}

// Target is where a consumer listens.
type Target struct {
	// Network is "tcp" or "unix", and Address is what to dial.
	Network string
	Address string
	TLS     bool
	// Host is the Host header, and Path the escaped path with its query.
	Host string
	Path string
}

// Header is one header that we send.
type Header struct {
	Name  string
	Value Secret
}

// StatusOutcome is what a route takes a status to mean: done, or a failure of Class.
type StatusOutcome struct {
	Done  bool
	Class message.Class
}

// Retry bounds the calls for one message.
type Retry struct {
	// Attempts counts the first call.
	Attempts int
	Initial  time.Duration
	Max      time.Duration
	// Delays, if set, replace Initial and Max. They are exact, and the last one repeats.
	Delays []time.Duration
	// Deadline bounds the failures that spend no attempt.
	Deadline time.Duration
	// MaxRetryAfter caps a consumer's Retry-After.
	MaxRetryAfter time.Duration
}

// Replay bounds a route's replays.
type Replay struct {
	// Concurrency is the number of workers that replays get, apart from live traffic's.
	Concurrency int
	// SampleTo lists the isolated consumers that a sample may be sent to.
	SampleTo []Target
	// RepublishTo lists the brokers that a replay may send to.
	RepublishTo []Secret
	// A replay stops itself past any of these. The rates are shares from 0 to 1.
	MaxFailureRate   float64
	MaxDuplicateRate float64
	MaxLatency       time.Duration
}

// Owner is who hears about a route's trouble.
type Owner struct {
	Name string
	// Webhook is empty when alerts are only logged.
	Webhook Secret
	// Format is "json" or "slack".
	Format string
}

// Alerts says when the owner hears. Zero or empty turns a rule off.
type Alerts struct {
	// Age is how old the oldest dead letter may get, and WaitingAge the oldest waiting message.
	Age        time.Duration
	WaitingAge time.Duration
	// Depth is how many dead letters there may be.
	Depth int64
	// Surge is how many new dead letters within five minutes alert at once.
	Surge int64
	// One dead letter of any of these classes or types alerts.
	Classes []message.Class
	Types   []string
}
