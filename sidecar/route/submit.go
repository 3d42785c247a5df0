package route

import "github.com/outrigger-sidecar/outrigger/sidecar/store"

// submit hands a change to the committer. The job hears of its sync in synced.go.
func (r *Route) submit(j *job, change store.Change) {
	change.Route = r.cfg.Name
	if j.live && !j.counted {
		change.Received, j.counted = 1, true
	}
	j.unsynced++
	change.Lazy = change.Lazy || !r.awaited(j)
	r.gather(r.committer.Submit(change, j))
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

// gather counts a change into its batch, and hurries one that is full. That is half of the calls that may have ended
// and be unrecorded, so that one batch gathers while the other is synced. A single worker does best to make all the
// calls that it may, and then wait.
func (r *Route) gather(batch uint64) {
	w := &r.work
	if batch != w.batch {
		w.batch, w.gathered = batch, 0
	}
	if w.gathered++; w.gathered == max((perWorker-1)*r.cfg.Concurrency/2, perWorker) {
		r.committer.Hurry(batch)
	}
}
