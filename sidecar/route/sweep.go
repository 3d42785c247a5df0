package route

import "time"

const (
	// keyPatience is how long messages behind a busy key may take up the window while workers stand idle.
	keyPatience = time.Second
	// ackPatience is how long a message may stay unacked. RabbitMQ's limit cannot be extended.
	ackPatience = 2 * time.Minute
)

// sweep finds what has waited too long in memory.
func (r *Route) sweep() {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	r.reviewIntake()
	r.reviewPace(now)
	r.rememberSource()
	r.dismissWorkers()
	if r.intake.handBack {
		return
	}
	full := r.intake.resident > r.window*3/4 || r.intake.bytes >= maxBytes
	starved := full && r.starved()
	for _, j := range r.events {
		switch waited := now.Sub(j.letter.Received); {
		case !j.inCustodyOfBroker():
		case waited > ackPatience:
			// Ending the feed also brings in what its client has buffered.
			r.stopFeed()
		case starved && !j.taken && waited > keyPatience:
			r.storeLane(j.orderKey())
		}
	}
}
