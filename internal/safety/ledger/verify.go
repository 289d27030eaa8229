package ledger

import (
	"cmp"
	"fmt"
	"net/url"
	"strconv"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/text"
)

// Verify checks that a state is the one last seen or a successor, that it is this
// deployment's, and that it has every object that an apply may have created.
func (l Ledger) Verify(now Snapshot) (Ledger, Verdict) {
	l, v := l.VerifyState(now)
	if v.Incident != nil {
		return l, v
	}
	return l.verifyCreates(now, v)
}

// VerifyState is Verify without the look for objects.
func (l Ledger) VerifyState(now Snapshot) (Ledger, Verdict) {
	l, v := l.verifyLineage(now)
	if v.Incident != nil || !l.passes(&v, l.ownerIncident(now)) {
		l.StateIncidentOpen = true
		return l, v
	}
	if !v.LooksWrong {
		l = l.retireTokens()
	}
	l.Receipt.State = l.Receipt.State.advancedTo(now)
	return l, v
}

// fits reports whether a state is the marked one, or a successor.
func (m SeenState) fits(now Snapshot) bool {
	switch {
	case !m.HasObjects:
		return true
	case now.Lineage != m.Lineage || now.Serial < m.Serial:
		return false
	default:
		return now.Serial > m.Serial || m.ObjectsDigest == "" || m.ObjectsDigest == now.inventory()
	}
}

func (m SeenState) elsewhere(now Snapshot) bool { return m.Backend != "" && m.Backend != now.Backend }

// cannotFollow reports whether a state cannot have grown out of the marked one, which
// had no objects: it is older, or in another place, or was gone and has been restored.
func (m SeenState) cannotFollow(now Snapshot) bool {
	if now.Lineage == m.Lineage {
		return now.Serial < m.Serial || m.Gone
	}
	return m.elsewhere(now)
}

// advancedTo marks a state that has passed. One without objects does not displace
// another lineage, by which old receipts are still told from new ones.
func (m SeenState) advancedTo(now Snapshot) SeenState {
	related := m.Lineage == "" || m.Lineage == now.Lineage
	m.MayHaveLiveWriter = m.MayHaveLiveWriter && now.Serial == m.Serial
	m.Backend, m.HasObjects, m.Gone, m.ObjectsDigest = now.Backend, len(now.Objects) > 0, false, ""
	switch follows := related && now.Serial >= m.Serial; {
	case !follows && !m.HasObjects:
		m.Gone = !related
		return m
	case !follows:
		m.Epoch++
	}
	if m.Lineage, m.Serial = now.Lineage, now.Serial; m.HasObjects {
		m.ObjectsDigest = now.inventory()
	}
	return m
}

func (l Ledger) verifyLineage(now Snapshot) (Ledger, Verdict) {
	var v Verdict
	switch was := l.Receipt.State; {
	case !was.HasObjects:
		// Losing such a state is harmless, but the objects of another one must not be
		// taken for those of an unsettled run.
		if len(now.Objects) > 0 && was.cannotFollow(now) {
			l.Receipt, v.LooksWrong = l.Receipt.overtaken(), now.Lineage == was.Lineage
		}
	case was.fits(now):
		if was.elsewhere(now) && !now.moved() {
			v.Notices = append(v.Notices, "the backend's settings have changed, and lead to the same state")
		}
	case l.passes(&v, l.lineageIncident(now)):
		l.Receipt = l.Receipt.overtaken()
		l.Receipt.State = SeenState{Epoch: was.Epoch + 1, Backend: now.Backend, Lineage: was.Lineage}
	default:
		l.StateIncidentOpen = true
	}
	return l, v
}

func (l Ledger) lineageIncident(now Snapshot) *Incident {
	if now.moved() {
		return l.ownerIncident(now)
	}
	was := l.Receipt.State
	incident := &Incident{
		Reason: fault.StateLost, Remedy: "Restore it, or start over and give up what it tracked",
		Token: l.stateToken("start-over", now, was.Lineage, strconv.FormatUint(was.Serial, 10), strconv.FormatUint(was.Epoch, 10)),
	}
	switch {
	case was.elsewhere(now):
		incident.Reason, incident.Remedy = fault.BackendChanged, "Change it back, or move the state, or start over and give up what it tracks"
		incident.Problem = "the backend or workspace has changed to one that does not hold this deployment's state"
	case now.Lineage == was.Lineage && now.Serial == was.Serial:
		incident.Problem = fmt.Sprintf("the state has been rolled back or overwritten: serial %d now tracks other objects than it did", now.Serial)
	case now.Lineage == was.Lineage:
		incident.Problem = fmt.Sprintf("the state has been rolled back from serial %d to %d", was.Serial, now.Serial)
	case now.Empty():
		incident.Problem = fmt.Sprintf("the state (lineage %s, serial %d) is gone", was.Lineage, was.Serial)
	default:
		incident.Problem = fmt.Sprintf("the state (lineage %s) has been replaced by another (lineage %s)", was.Lineage, now.Lineage)
	}
	if now.File != "" {
		incident.Problem += ", at " + now.File
	}
	return incident
}

func (l Ledger) ownerIncident(now Snapshot) *Incident {
	switch {
	case now.Owner == "" || now.Owner == l.Owner():
		return nil
	case now.moved() && len(now.Objects) > 0:
		return &Incident{
			Reason: fault.BackendChanged, Token: l.stateToken("start-over", now),
			Problem: "a move of the state to another backend or workspace has begun",
			Remedy:  "Repeat that move, or make sure that its destination is not used and go on here",
		}
	case now.moved():
		return &Incident{
			Reason: fault.BackendChanged, Token: l.stateToken("start-over", now),
			Problem: "the state has been moved from here to another backend or workspace",
			Remedy:  "Name that one, or start over here and create everything again",
		}
	}
	unescaped, _ := url.PathUnescape(now.Owner)
	owner := cmp.Or(unescaped, now.Owner)
	return &Incident{
		Reason: fault.StateOwned, Owner: owner, Token: l.stateToken("take-over", now),
		Problem: fmt.Sprintf("the state belongs to the deployment %q", owner),
		Remedy:  "Give this one a state of its own, as with {id} in the backend's settings, or take that state over",
	}
}

// stateToken names what was found and where. All empty states count as one, since
// some backends make up a lineage for each read.
func (l Ledger) stateToken(kind string, now Snapshot, expected ...string) string {
	facts := append([]string{strconv.FormatUint(l.Receipt.TokenGeneration, 10), now.Backend}, expected...)
	if !now.Empty() {
		facts = append(facts, now.Lineage, strconv.FormatUint(now.Serial, 10), now.Owner, now.inventory())
	}
	return l.token(kind, facts...)
}

// retireTokens is for a state that needed no token. The same trouble could come back
// with the same facts, so any token that was handed out or offered must stop fitting.
func (l Ledger) retireTokens() Ledger {
	offered := l.Receipt.AcceptedDigest
	if len(l.accept) > 0 {
		offered = text.Digest(l.accept...)
	}
	if l.StateIncidentOpen || offered != l.Receipt.AcceptedDigest {
		l.Receipt.TokenGeneration, l.Receipt.AcceptedDigest, l.StateIncidentOpen = l.Receipt.TokenGeneration+1, offered, false
	}
	return l
}
