package ledger

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
)

// MayBeAnothers reports whether a state names another deployment, or names none and is
// in a place where this deployment has neither seen objects nor begun an apply.
func (l Ledger) MayBeAnothers(now Snapshot) bool {
	if now.Owner != "" {
		return now.lastOwner() != l.Owner()
	}
	return l.TracksNothing() || l.Receipt.State.elsewhere(now)
}

// lastOwner is the owner, also of a state that has been moved.
func (s Snapshot) lastOwner() string { return s.Owner[strings.LastIndex(s.Owner, " ")+1:] }

// OwnerID returns the ID of the deployment that the state names, if any.
func (s Snapshot) OwnerID() string {
	unescaped, _ := url.PathUnescape(s.Owner)
	return cmp.Or(unescaped, s.Owner)
}

// VerifyForReader checks a state against its owner's receipt, which can be the zero value, for
// another deployment that only reads it. There is no token, since only the owner can decide.
func (r Receipt) VerifyForReader(now Snapshot) error {
	switch {
	case now.moved():
		return fault.BackendChanged.Errorf("the state's owner has moved it to another backend or workspace: name that one")
	case !r.State.fits(now):
		return fault.StateLost.Errorf("the state is gone, or is not the one that its owner has last seen: observe the deployment that owns it")
	default:
		return nil
	}
}
