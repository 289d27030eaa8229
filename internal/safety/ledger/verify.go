package ledger

import (
	"fmt"
	"strconv"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/text"
)

// Verify checks that a state is the one last seen or a successor, that it is this
// deployment's, and that it has every object that an apply may have created.
func (l Ledger) Verify(now Snapshot) (Ledger, Verdict) {
	l, verdict := l.VerifyState(now)
	if verdict.Incident != nil {
		return l, verdict
	}
	return l.verifyCreates(now, verdict)
}

// VerifyState checks only the state's lineage, serial and owner, and settles no run.
func (l Ledger) VerifyState(now Snapshot) (Ledger, Verdict) {
	l, verdict := l.verifyLineage(now)
	if verdict.Incident == nil {
		verdict = l.judge(verdict, l.ownerIncident(now))
	}
	if verdict.Incident != nil {
		l.StateIncidentOpen = true
		return l, verdict
	}
	if !verdict.LooksWrong {
		l = l.retireTokens()
	}
	l.Receipt.State = l.Receipt.advancedTo(now)
	return l, verdict
}

// fits reports whether now is the seen state or a successor. Any state may follow one without objects.
func (s SeenState) fits(now Snapshot) bool {
	switch {
	case !s.HasObjects:
		return true
	case now.Lineage != s.Lineage || now.Serial < s.Serial:
		return false
	default:
		return now.Serial > s.Serial || s.ObjectsDigest == "" || s.ObjectsDigest == now.objectsDigest()
	}
}

// elsewhere reports whether now was read from another backend or workspace than the seen state.
func (s SeenState) elsewhere(now Snapshot) bool { return s.Backend != "" && s.Backend != now.Backend }

// cannotLeadTo reports whether now cannot have grown out of the seen state, which had no
// objects: it is older, or in another place, or was gone and has been restored.
func (s SeenState) cannotLeadTo(now Snapshot) bool {
	if now.Lineage == s.Lineage {
		isOtherCopy := now.Serial == s.Serial && s.elsewhere(now)
		return now.Serial < s.Serial || isOtherCopy || s.Gone
	}
	return s.elsewhere(now)
}

// advancedTo makes a state that has passed its check the seen one. If it has no objects and does
// not follow the seen one, the lineage and serial stay, since they still tell old receipts from new ones.
func (r Receipt) advancedTo(now Snapshot) SeenState {
	s := r.State
	s.Newest = s.Newest.advancedTo(now, r.Runs)
	related := s.Lineage == "" || s.Lineage == now.Lineage
	follows := related && now.Serial >= s.Serial
	s.MayHaveLiveWriter = s.MayHaveLiveWriter && now.Serial == s.Serial
	s.Backend = now.Backend
	s.HasObjects = len(now.Objects) > 0
	s.Gone = !related && !s.HasObjects
	s.ObjectsDigest = ""
	if s.HasObjects {
		s.ObjectsDigest = now.objectsDigest()
	}
	if !follows {
		if !s.HasObjects {
			return s
		}
		s.Epoch++
	}
	s.Lineage = now.Lineage
	s.Serial = now.Serial
	return s
}

// verifyLineage checks that now is the seen state or a successor. If it is not, and the
// caller has accepted that, a new epoch begins.
func (l Ledger) verifyLineage(now Snapshot) (Ledger, Verdict) {
	var verdict Verdict
	seen := l.Receipt.State
	switch {
	case !seen.HasObjects:
		// Losing such a state is harmless, but the objects of another one must not be
		// taken for those of an unsettled run.
		if len(now.Objects) > 0 && seen.cannotLeadTo(now) {
			l.Receipt = l.Receipt.allUnprovable()
			verdict.LooksWrong = now.Lineage == seen.Lineage
		}
	case seen.fits(now):
		if seen.elsewhere(now) && !now.moved() {
			verdict.Notices = append(verdict.Notices, "the backend's settings have changed, and lead to the same state")
		}
	default:
		verdict = l.judge(verdict, l.lineageIncident(now))
		if verdict.Incident != nil {
			l.StateIncidentOpen = true
			return l, verdict
		}
		l.Receipt = l.Receipt.allUnprovable().atHomeIn(now.Backend)
		l.Receipt.State = SeenState{Epoch: seen.Epoch + 1, Backend: now.Backend, Lineage: seen.Lineage}
	}
	return l, verdict
}

// lineageIncident describes a state that does not fit the seen one.
func (l Ledger) lineageIncident(now Snapshot) *Incident {
	if now.moved() {
		return l.ownerIncident(now)
	}
	seen := l.Receipt.State
	incident := &Incident{
		Reason:    fault.StateLost,
		Addresses: seen.Newest.lackingIn(now),
		Remedy:    "Restore it, or " + goingOnFrom(now),
		Token:     l.stateToken("start-over", now, seen.Lineage, strconv.FormatUint(seen.Serial, 10), strconv.FormatUint(seen.Epoch, 10)),
	}
	switch {
	case seen.elsewhere(now):
		incident.Reason = fault.BackendChanged
		incident.Remedy = "Change it back, or move the state, or " + goingOnFrom(now)
		incident.Problem = "the backend or workspace has changed to one that does not hold this deployment's state"
	case now.Lineage == seen.Lineage && now.Serial == seen.Serial:
		incident.Problem = fmt.Sprintf("the state has been rolled back or overwritten: serial %d now tracks other objects than it did", now.Serial)
	case now.Lineage == seen.Lineage:
		incident.Problem = fmt.Sprintf("the state has been rolled back from serial %d to %d", seen.Serial, now.Serial)
	case now.Empty():
		incident.Problem = fmt.Sprintf("the state (lineage %s, serial %d) is gone", seen.Lineage, seen.Serial)
	default:
		incident.Problem = fmt.Sprintf("the state (lineage %s) has been replaced by another (lineage %s)", seen.Lineage, now.Lineage)
	}
	if now.File != "" {
		incident.Problem += ", at " + now.File
	}
	if len(incident.Addresses) > 0 {
		incident.Problem += ". It tracked " + SomeOf(incident.Addresses)
		if seen.Newest.isCut() {
			incident.Problem += " among its newest objects"
		}
		if !now.Empty() {
			incident.Problem += ", which the one that is there now lacks"
		}
	}
	return incident
}

// goingOnFrom says what accepting a state in place of the seen one does.
func goingOnFrom(now Snapshot) string {
	if len(now.Objects) == 0 {
		return "start over, which leaves its objects as they are and creates the module's a second time,"
	}
	return "go on from the state that is there, which leaves the objects that it lacks as they are and creates the module's a second time,"
}

// ownerIncident describes a state that has been moved or is another deployment's. For any other it returns nil.
func (l Ledger) ownerIncident(now Snapshot) *Incident {
	switch {
	case !l.isAnothers(now):
		return nil
	case now.moved() && len(now.Objects) > 0:
		return &Incident{
			Reason:  fault.BackendChanged,
			Token:   l.stateToken("start-over", now),
			Problem: "a move of the state to another backend or workspace has begun",
			Remedy:  "Repeat that move, or make sure that its destination is not used and go on here",
		}
	case now.moved():
		return &Incident{
			Reason:  fault.BackendChanged,
			Token:   l.stateToken("start-over", now),
			Problem: "the state has been moved from here to another backend or workspace",
			Remedy:  "Name that one, or start over here and create everything again",
		}
	}
	owner := now.OwnerID()
	return &Incident{
		Reason:  fault.StateOwned,
		Owner:   owner,
		Token:   l.stateToken("take-over", now),
		Problem: fmt.Sprintf("the state belongs to the deployment %q", owner),
		Remedy:  "Give this one a state of its own, as with {id} in the backend's settings, or take that state over",
	}
}

// stateToken names what was found and where. All empty states count as one, since
// some backends make up a lineage for each read.
func (l Ledger) stateToken(kind string, now Snapshot, expected ...string) string {
	facts := append([]string{strconv.FormatUint(l.Receipt.TokenGeneration, 10), now.Backend}, expected...)
	if !now.Empty() {
		facts = append(facts, now.Lineage, strconv.FormatUint(now.Serial, 10), now.Owner, now.objectsDigest())
	}
	return l.token(kind, facts...)
}

// retireTokens is called for a state that needed no token. The same trouble could come back
// with the same facts, so any token that was handed out or passed in must stop fitting.
func (l Ledger) retireTokens() Ledger {
	digest := l.Receipt.AcceptedDigest
	if len(l.accepted) > 0 {
		digest = text.Digest(l.accepted...)
	}
	if l.StateIncidentOpen || digest != l.Receipt.AcceptedDigest {
		l.Receipt.TokenGeneration++
		l.Receipt.AcceptedDigest = digest
		l.StateIncidentOpen = false
	}
	return l
}
