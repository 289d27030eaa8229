package main

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/outputs"
)

const (
	// The API server's limits. That of a plan leaves room for JSON's escapes within an object's 1.5 MB.
	maxMessage, maxNote, maxPlan = 32768, 1024, 128 << 10
	// maxShownOutputs does the same.
	maxShownOutputs = 64 << 10

	// These are the conditions that kubectl wait and kstatus know.
	ready, reconciling, stalled = "Ready", "Reconciling", "Stalled"
)

// problem is an error of the controller's own, with a reason like one of tfsafe's.
type problem struct {
	reason, message string
	terminal        bool
}

func (p *problem) Error() string { return p.message }

func invalid(message string) error {
	return &problem{reason: "Invalid", message: message, terminal: true}
}

func reasonOf(err error) string {
	if own, ok := errors.AsType[*problem](err); ok {
		return own.reason
	}
	return tfsafe.Reason(err)
}

func isTerminal(err error) bool {
	own, ok := errors.AsType[*problem](err)
	return ok && own.terminal || tfsafe.IsTerminal(err)
}

// standing is the Ready condition, and which other condition is true beside it, if any.
type standing struct {
	ready           metav1.ConditionStatus
	also            string
	reason, message string
}

var suspended = standing{metav1.ConditionUnknown, "", "Suspended", "spec.suspend is set"}

func working(object *TerraformDeployment) standing {
	if object.isDeleted() {
		return standing{metav1.ConditionFalse, reconciling, "Destroying", ""}
	}
	return standing{metav1.ConditionUnknown, reconciling, "Progressing", ""}
}

func (s *Status) set(object *TerraformDeployment, to standing) {
	s.ObservedGeneration = object.Generation
	condition := metav1.Condition{Type: ready, Status: to.ready, Reason: to.reason, Message: cut(to.message, maxMessage), ObservedGeneration: object.Generation}
	meta.SetStatusCondition(&s.Conditions, condition)
	for _, other := range []string{reconciling, stalled} {
		if condition.Type, condition.Status = other, metav1.ConditionTrue; other == to.also {
			meta.SetStatusCondition(&s.Conditions, condition)
		} else {
			meta.RemoveStatusCondition(&s.Conditions, other)
		}
	}
}

func (s *Status) askForReconcile() { s.Requeue = time.Now().UTC().Format(time.RFC3339Nano) }

// outcome is how a call has ended. Only err is set if there was no call.
type outcome struct {
	tfsafe.Result
	id  string
	err error
	// applied is set if a Deploy has succeeded, even if err is from a later step.
	applied bool
}

func (o outcome) standing(object *TerraformDeployment) standing {
	switch {
	case isTerminal(o.err):
		return standing{metav1.ConditionFalse, stalled, reasonOf(o.err), explain(o.err)}
	case o.err != nil:
		return standing{metav1.ConditionFalse, reconciling, reasonOf(o.err), explain(o.err)}
	case object.isDeleted():
		return working(object)
	case object.Spec.PlanOnly && o.Plan.HasChanges():
		return standing{metav1.ConditionFalse, stalled, "PlanOnly", "status.plan has changes, and spec.planOnly is set"}
	default:
		return standing{metav1.ConditionTrue, "", "Deployed", ""}
	}
}

// report stores an outcome, and returns its error or that of the storing.
func (r *reconciler) report(ctx context.Context, object *TerraformDeployment, o outcome) error {
	if o.err != nil {
		r.recorder.Eventf(object, nil, corev1.EventTypeWarning, reasonOf(o.err), "Reconcile", "%s", cut(explain(o.err), maxNote))
	} else if !object.Spec.PlanOnly && o.Plan.HasChanges() {
		r.recorder.Eventf(object, nil, corev1.EventTypeNormal, "Applied", "Reconcile", "Applied %d changes", len(o.Plan.Changes))
	}
	storeErr := r.editStatus(ctx, object, func(status *Status) {
		status.set(object, o.standing(object))
		status.Receipt, status.Plan, status.Approve, status.Accept, status.Unlock = cmp.Or(o.Receipt, status.Receipt), "", "", "", ""
		if incident, ok := errors.AsType[*tfsafe.IncidentError](o.err); ok {
			status.Accept = incident.Token
		}
		if lock := lockIn(o.err); lock != nil {
			status.Unlock = lock.ID
		}
		if reasonOf(o.err) == tfsafe.Reason(tfsafe.ErrRefused) || object.Spec.PlanOnly && o.Plan.HasChanges() {
			status.Plan, status.Approve = planText(o.Plan), o.Plan.Digest
		}
		if o.applied {
			status.Revision, status.Replaced = o.Revision, object.Spec.Replace
		}
		if o.err == nil {
			status.Outputs = shownOutputs(o.Outputs)
			status.DeploymentID = o.id
			status.Check = object.Annotations[checkAnnotation]
			status.noteCheck(o)
		}
	})
	return cmp.Or(storeErr, o.err)
}

func (s *Status) noteCheck(o outcome) {
	checkedAt := metav1.NewTime(o.CheckedAt).Rfc3339Copy()
	if o.Check != tfsafe.CheckRepeated {
		s.CheckedAt = checkedAt
		s.CheckKind = o.Check
	} else if s.CheckedAt.Before(&checkedAt) { // The status may have missed that plan.
		s.CheckedAt = checkedAt
		s.CheckKind = tfsafe.CheckFull
	}
	if findsWork(o.Plan) {
		s.SettledAt = metav1.Time{}
	} else if o.applied {
		s.SettledAt = checkedAt
	}
}

// shownOutputs leaves to the Secret those that are sensitive, and those that there is no room for.
func shownOutputs(all outputs.Set) map[string]string {
	public, _ := all.Split()
	shown, _ := public.Strings() // a state's outputs all have values
	room := maxShownOutputs
	for _, name := range public.Names() {
		if size := len(name) + len(shown[name]); size <= room {
			room -= size
		} else {
			delete(shown, name)
		}
	}
	return shown
}

// planText leaves out the values first, since an approver has to see every change.
func planText(plan *tfsafe.Plan) string {
	text := plan.Text()
	if len(text) <= maxPlan {
		return text
	}
	bare := tfsafe.Plan{Destroy: plan.Destroy}
	for _, change := range plan.Changes {
		change.Attributes = nil
		bare.Changes = append(bare.Changes, change)
	}
	text = bare.Text()
	if len(text) <= maxPlan {
		return "The plan is too large to show with its values.\n\n" + text
	}
	summary := text[strings.LastIndexByte(strings.TrimSpace(text), '\n'):]
	return "The plan is too large to show in full.\n\n" + cut(text, maxPlan) + "\n…" + summary
}

func (r *reconciler) editStatus(ctx context.Context, object *TerraformDeployment, edit func(*Status)) error {
	edited := object.deepCopy()
	edit(&edited.Status)
	if equality.Semantic.DeepEqual(edited.Status, object.Status) {
		return nil
	}
	status := edited.Status
	if err := persist(ctx, func(ctx context.Context) error { return r.patchStatus(ctx, object, edited) }); err != nil {
		return err
	}
	// Not the spec, which may have changed since this reconcile read it.
	object.Status, object.ResourceVersion, object.Finalizers = status, edited.ResourceVersion, edited.Finalizers
	return nil
}

// patchStatus writes to no later object of the same name, and replaces a receipt only if that is still the one
// which this reconcile has read. Any other change to the object, such as a new annotation, is no reason to fail.
func (r *reconciler) patchStatus(ctx context.Context, object, edited *TerraformDeployment) error {
	newReceipt := edited.Status.Receipt != object.Status.Receipt
	if !newReceipt {
		err := r.client.Status().Patch(ctx, edited, client.MergeFromWithOptions(object, client.MergeFromWithOptimisticLock{}))
		if !apierrors.IsConflict(err) {
			return err
		}
	}
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		latest := &TerraformDeployment{}
		if err := r.client.Get(ctx, client.ObjectKeyFromObject(object), latest); err != nil {
			return err
		}
		if latest.UID != object.UID {
			return apierrors.NewNotFound(schema.GroupResource{Group: group, Resource: "terraformdeployments"}, object.Name)
		}
		// An earlier try may have arrived, although its answer has not.
		if newReceipt && latest.Status.Receipt != object.Status.Receipt && latest.Status.Receipt != edited.Status.Receipt {
			return errors.New("another reconcile has stored a receipt meanwhile")
		}
		base := object.deepCopy()
		base.ResourceVersion = latest.ResourceVersion
		edited.ResourceVersion = latest.ResourceVersion
		return r.client.Status().Patch(ctx, edited, client.MergeFromWithOptions(base, client.MergeFromWithOptimisticLock{}))
	})
}

func cut(text string, size int) string { return strings.ToValidUTF8(text[:min(len(text), size)], "") }
