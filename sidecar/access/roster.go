package access

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"slices"

	"github.com/outrigger-sidecar/outrigger/config"
)

// Roster holds everyone who may call.
type Roster struct {
	callers []Caller
	digests [][sha256.Size]byte
}

// NewRoster returns the owner, who is an admin, and the operators.
func NewRoster(ownerToken config.Secret, operators []config.Operator) *Roster {
	r := &Roster{}
	r.add(ownerToken, Caller{Name: config.OwnerName, Role: config.RoleAdmin, Sole: len(operators) == 0})
	for _, o := range operators {
		r.add(o.Token, Caller{Name: o.Name, Role: o.Role, Routes: o.Routes, Tenants: o.Tenants})
	}
	return r
}

func (r *Roster) add(token config.Secret, c Caller) {
	r.callers, r.digests = append(r.callers, c), append(r.digests, sha256.Sum256([]byte(token.Reveal())))
}

// Authenticate finds a token's holder. It compares digests, and all of them, so its time gives nothing away.
func (r *Roster) Authenticate(token string) (caller Caller, known bool) {
	digest := sha256.Sum256([]byte(token))
	for i := range r.digests {
		if subtle.ConstantTimeCompare(digest[:], r.digests[i][:]) == 1 {
			caller, known = r.callers[i], true
		}
	}
	return caller, known
}

// Sign returns a caller and their signature of a text. Its key comes from their token, so it holds
// across restarts and replicas, and ends when the token is changed. An unknown name has no signature.
func (r *Roster) Sign(name, text string) (Caller, []byte) {
	i := slices.IndexFunc(r.callers, func(c Caller) bool { return c.Name == name })
	if i < 0 {
		return Caller{}, nil
	}
	mac := hmac.New(sha256.New, r.digests[i][:])
	mac.Write([]byte(text))
	return r.callers[i], mac.Sum(nil)
}
