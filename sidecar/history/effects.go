package history

// effects checks that no side effect happened twice, and that none was taken for done that had not happened.
func (c *checker) effects() {
	charged := make([]bool, len(c.events))
	for _, e := range c.Entries {
		switch {
		case e.Kind == Charged && charged[e.Event]:
			c.breach(OneEffect, e.Event, "was charged twice")
		case e.Kind == Charged:
			c.Charges++
			charged[e.Event] = true
		case e.Answer == OK && c.events[e.Event].Charges && !charged[e.Event]:
			c.breach(OneEffect, e.Event, "was told of a charge that had not happened")
		}
	}
}
