// Package stream turns work that can fail into a sequence.
package stream

import "iter"

// Of runs work that sends items, and ends with its error. send returns false once nobody is listening.
func Of[T any](work func(send func(T) bool) error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		listening := true
		err := work(func(item T) bool {
			listening = listening && yield(item, nil)
			return listening
		})
		if err != nil && listening {
			yield(*new(T), err)
		}
	}
}
