package route

import (
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/source"
)

// job is a message in memory, from its arrival or its claim until its last change is synced.
// Route.mu guards it, except that a worker may read its message and event.
//
// A healthy one starts live and owed, is taken by a worker, is then done and leaving, and is released at the sync.
// One that fails or has to wait is stored as it leaves, and comes back later as a new job that is not live.
type job struct {
	route *Route
	// letter has no ID until the message needs to be stored.
	letter message.Letter
	// message is read from the store only when a worker takes the job.
	message message.Message

	// live says that it came from the broker, and owed that the broker still waits for its ack.
	live, owed bool
	receipt    source.Receipt
	arrival    uint64
	// copies are duplicates that wait for this job's first change.
	copies []*job

	replay *Replay
	probe  bool

	// counted says that its first change is submitted, and stored that the change made a letter.
	counted, stored bool
	// sealed says that it was stored behind others of its key, so all before it in its lane are stored or finished.
	sealed bool
	// taken says that a worker has or had it.
	taken bool
	// leaving says that its last change is submitted.
	leaving bool
	// done says that the consumer took it.
	done     bool
	unsynced int
}

func (j *job) orderKey() string { return j.letter.Event.OrderKey }

// inCustodyOfBroker says that only the broker has this message, and that it is not finished.
func (j *job) inCustodyOfBroker() bool { return !j.stored && !j.leaving }
