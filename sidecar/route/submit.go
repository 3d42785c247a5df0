package route

import "github.com/outrigger-sidecar/outrigger/sidecar/store"

// submit hands a change to the committer. The job hears of its sync in synced.go.
func (r *Route) submit(j *job, change store.Change) {
	change.Route = r.cfg.Name
	if j.live && !j.counted {
		change.Received, j.counted = 1, true
	}
	j.unsynced++
	r.work.unsynced++
	change.Lazy = change.Lazy || !r.awaited(j) && !r.batchIsFull()
	r.committer.Submit(change, j)
	for _, twin := range j.copies {
		r.dropDuplicate(twin)
	}
	j.copies = nil
}

// awaited says whether something waits for the sync of a job's change. If not, a bigger batch is worth a short wait.
func (r *Route) awaited(j *job) bool {
	key := j.orderKey()
	if !j.live {
		return j.replay != nil || key != ""
	}
	// Some brokers hold a key's next message until the ack.
	return r.isInbox() || len(r.lanes[key]) > 1 || key != "" && r.work.running == 0
}

// batchIsFull says, at most once between two syncs, that enough changes have gathered. A batch is half of the
// calls that may have ended and be unrecorded, so that one gathers while the other is synced. A single worker
// does best to make all the calls that it may, and then wait.
func (r *Route) batchIsFull() bool {
	w := &r.work
	full := !w.hurried && w.unsynced >= max((perWorker-1)*r.cfg.Concurrency/2, perWorker)
	w.hurried = w.hurried || full
	return full
}
