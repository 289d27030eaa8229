package tfsafetest

import (
	"errors"
	"slices"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/terraform/address"
)

// scriptedFailure returns the failure that Fail has set, unless the call may go past it.
func (o *object) scriptedFailure(d tfsafe.Deployment, method string) error {
	incident, ok := errors.AsType[*tfsafe.IncidentError](o.failure)
	switch {
	case ok && slices.Contains(d.Accept, incident.Token):
		o.failure = nil
	case fault.Of(o.failure) == fault.OutcomeUnknown && ok && method == "Deploy" && importsAll(d, incident.Addresses):
		return nil
	case fault.Of(o.failure) == fault.StateLocked && method == "Observe" && d.NoLock:
		return nil
	case o.otherOwner() != "" && method == "Show":
		return nil
	}
	return o.failure
}

// otherOwner is empty unless Fail has given the state to another deployment.
func (o *object) otherOwner() string {
	if incident, ok := errors.AsType[*tfsafe.IncidentError](o.failure); ok && fault.Of(incident) == fault.StateOwned {
		return incident.Owner
	}
	return ""
}

func importsAll(d tfsafe.Deployment, addresses []string) bool {
	missing := slices.Clone(addresses)
	for text := range d.Imports {
		a, _ := address.Parse(text, d.ModuleName) // the plan reports a bad one
		missing = slices.DeleteFunc(missing, func(other string) bool { return other == a.Text })
	}
	return len(d.Imports) > 0 && len(missing) == 0
}

// settleImports ends an unknown outcome once its objects are in the state.
func (o *object) settleImports() {
	incident, ok := errors.AsType[*tfsafe.IncidentError](o.failure)
	if ok && !slices.ContainsFunc(incident.Addresses, func(at string) bool { return o.find(at) < 0 }) && len(incident.Addresses) > 0 {
		o.failure = nil
	}
}

func (f *Fake) dress(err error, token string) error {
	reason, isSentinel := err.(fault.Reason) //nolint:errorlint // an error that wraps one is the caller's own
	incident := &tfsafe.IncidentError{Reason: string(reason), Token: token}
	switch reason {
	case fault.StateLost, fault.BackendChanged:
	case fault.StateOwned:
		incident.Owner = "another"
	case fault.StateNotSaved:
		incident.Path = "unsaved.tfstate"
	case fault.OutcomeUnknown:
		for _, resource := range f.resources() {
			incident.Addresses = append(incident.Addresses, resource.Address)
		}
	case fault.StateLocked:
		return reason.Wrap(&exec.LockError{ID: token})
	case fault.Failed:
		return reason.Wrap(&exec.Error{Command: "apply", ExitCode: 1, Diagnostics: []exec.Diagnostic{{Summary: "The fake was told to fail"}}})
	default:
		if isSentinel {
			return reason.Errorf("the fake was told to fail with %s", string(reason))
		}
		return err
	}
	return incident
}
