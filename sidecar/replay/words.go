package replay

import (
	"slices"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

// State is where a batch stands.
type State string

// The states.
const (
	Pending   State = "pending"
	Sampling  State = "sampling"
	Running   State = "running"
	Paused    State = "paused"
	Completed State = "completed"
	Cancelled State = "cancelled"
	Expired   State = "expired"
)

// States lists every state.
var States = []State{Pending, Sampling, Running, Paused, Completed, Cancelled, Expired}

// OpenStates lists those that are not final.
var OpenStates = slices.DeleteFunc(slices.Clone(States), State.Final)

// Active says whether a batch in this state makes calls.
func (s State) Active() bool { return s == Sampling || s == Running }

// Final says whether a batch in this state will never run again.
func (s State) Final() bool { return s == Completed || s == Cancelled || s == Expired }

// Batch is a replay as people see it. It holds no payload values.
// The JSON names are also its stored form.
type Batch struct {
	ID         string `json:"id" doc:"Empty in a dry run."`
	State      State  `json:"state" enum:"pending,sampling,running,paused,completed,cancelled,expired"`
	StopReason string `json:"stop_reason" doc:"Why it stopped itself. Empty otherwise."`
	PausedBy   string `json:"paused_by,omitempty"`
	WaitingFor string `json:"waiting_for,omitempty" doc:"What holds it up for now. It goes on by itself afterwards."`
	DryRun     bool   `json:"dry_run,omitempty"`

	Count int64 `json:"count" doc:"The letters in the frozen set."`
	Counts
	Remaining int64        `json:"remaining"`
	InFlight  int          `json:"in_flight" doc:"Calls whose result is not yet stored."`
	Skips     []Exclusion  `json:"skips,omitempty" doc:"Why letters of the set were skipped."`
	Sample    SampleResult `json:"sample"`

	Rate             string  `json:"rate"`
	ApprovedRate     string  `json:"approved_rate" doc:"The most that an operator may set without an approver."`
	CallsPerSecond   float64 `json:"calls_per_second,omitempty" doc:"What the rate comes to just now. Absent with no limit."`
	EstimatedSeconds float64 `json:"estimated_seconds,omitempty" doc:"For the remaining letters at that pace."`

	Routes           []string       `json:"routes"`
	Selection        string         `json:"selection" doc:"The selection, as flags."`
	Causes           []PlannedCause `json:"causes" doc:"The set by cause, largest first."`
	LeftOut          []Exclusion    `json:"left_out" doc:"Letters that matched and are not in the set."`
	Repaired         int64          `json:"repaired" doc:"The letters of the set that will go with a repaired body, not their original."`
	BatchSize        int            `json:"batch_size" doc:"The most letters that it holds at a time."`
	To               string         `json:"to,omitempty" doc:"The broker that gets the letters, if the consumer does not."`
	Imported         int64          `json:"imported" doc:"The letters of the set that were imported. Their side effects were never seen, which the approver must acknowledge."`
	ConsumerVersion  string         `json:"consumer_version,omitempty"`
	IncludeExpired   bool           `json:"include_expired,omitempty"`
	IncludeOvertaken bool           `json:"include_overtaken,omitempty"`

	Reason     string    `json:"reason"`
	PlannedBy  string    `json:"planned_by"`
	PlannedAt  time.Time `json:"planned_at"`
	ExpiresAt  time.Time `json:"expires_at" doc:"It expires if it has made no call by then."`
	ApprovedBy string    `json:"approved_by,omitempty"`
	ApprovedAt time.Time `json:"approved_at,omitzero" required:"false"`
	ChangedAt  time.Time `json:"changed_at" doc:"When it entered its state."`
}

// Counts are what came of some letters.
type Counts struct {
	Recovered int64 `json:"recovered"`
	Failed    int64 `json:"failed"`
	Skipped   int64 `json:"skipped"`
}

// Result is what came of one letter.
type Result string

// The results.
const (
	NotReached Result = "not_reached"
	Recovered  Result = "recovered"
	Failed     Result = "failed"
	Skipped    Result = "skipped"
)

func (c *Counts) add(r Result) {
	switch r {
	case Recovered:
		c.Recovered++
	case Failed:
		c.Failed++
	case Skipped:
		c.Skipped++
	}
}

// SampleResult is a batch's latest sample.
type SampleResult struct {
	Size   int    `json:"size" doc:"The most letters that a sample takes."`
	To     string `json:"to,omitempty" doc:"The isolated consumer that gets it, if any."`
	Calls  int    `json:"calls"`
	Failed int    `json:"failed"`
	Passed bool   `json:"passed"`
}

// PlannedCause counts the letters of a set that failed alike.
type PlannedCause struct {
	Cause  string        `json:"cause" doc:"Empty for the one row that sums up the causes beyond the listed ones."`
	Route  string        `json:"route,omitempty"`
	Class  message.Class `json:"class,omitempty"`
	Status int           `json:"status,omitempty"`
	Error  string        `json:"error,omitempty"`
	Count  int64         `json:"count"`
}

// Exclusion counts the letters that were left out, or skipped, for one reason.
type Exclusion struct {
	Reason string `json:"reason" doc:"done, discarded, repaired, waiting, expired, overtaken, in_another_batch, held, damaged, or the words of a veto."`
	Count  int64  `json:"count"`
	Detail string `json:"detail" doc:"The reason in words, with the cure if there is one."`
}

// BatchLetter is one letter of a frozen set.
type BatchLetter struct {
	ID       string `json:"id"`
	Revision int    `json:"revision"`
	Result   Result `json:"result" enum:"not_reached,recovered,failed,skipped"`
	Detail   string `json:"detail,omitempty" doc:"Why it failed or was skipped."`
}
