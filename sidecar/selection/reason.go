package selection

import (
	"strings"
	"unicode/utf8"

	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
)

// MissingReason is the refusal of an act that lacks only a reason, so that a page can ask for one.
type MissingReason struct{ error }

func (m MissingReason) Unwrap() error { return m.error }

// NeedReason refuses a reason that is blank or too long. what completes "a reason to".
func NeedReason(reason, what string) error {
	if strings.TrimSpace(reason) == "" {
		return MissingReason{problem.Invalid.Errorf("the audit log needs a reason to %s; add --reason TEXT", what)}
	}
	return CheckReason(reason)
}

// CheckReason is NeedReason for an act that may go without one.
func CheckReason(reason string) error {
	const longest = 1000
	if utf8.RuneCountInString(reason) > longest {
		return problem.Invalid.Errorf("the reason is longer than %d characters; shorten it", longest)
	}
	return nil
}
