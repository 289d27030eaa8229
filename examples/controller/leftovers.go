package main

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tfsafe/tfsafe"
)

// maxPause bounds the backoff between two rounds of clearing up.
const maxPause = 16 * time.Second

// leftovers clears up after runs that an outage or a restart has cut off: a state that only this
// pod's disk has, and a lock that only this pod knows to be dead. It does so whether or not the pod leads.
type leftovers struct {
	r *reconciler

	mu      sync.Mutex
	pending map[leftover]bool
}

type leftover struct {
	id string
	// object is blank for a run from before the restart.
	object client.ObjectKey
	// unseen is set if the run ended after the pod's term, and so behind the leader's back.
	unseen bool
}

func newLeftovers(r *reconciler) *leftovers {
	l := &leftovers{r: r, pending: map[leftover]bool{}}
	for _, id := range r.terraform.Unsettled() {
		l.add(leftover{id: id})
	}
	return l
}

func (l *leftovers) add(left leftover) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pending[left] = true
}

func (l *leftovers) take() []leftover {
	l.mu.Lock()
	defer l.mu.Unlock()
	taken := slices.Collect(maps.Keys(l.pending))
	clear(l.pending)
	return taken
}

// Start implements the manager's Runnable.
func (l *leftovers) Start(ctx context.Context) error {
	for pause := time.Duration(0); sleep(ctx, pause); {
		pause = min(2*pause+time.Second, maxPause)
		if l.round(ctx) == nil {
			pause = time.Second
		}
	}
	return nil
}

// finish is for a pod that is about to end.
func (l *leftovers) finish(ctx context.Context) error {
	for {
		if err := l.round(ctx); err == nil || !sleep(ctx, retryPeriod) {
			return err
		}
	}
}

// round keeps for the next what it cannot clear up yet.
func (l *leftovers) round(ctx context.Context) (problems error) {
	for _, left := range l.take() {
		if l.r.runs.has(left.object) {
			l.add(left)
		} else if err := l.r.clearUp(ctx, left); err != nil && !isTerminal(err) {
			ctrl.Log.Error(err, "clearing up after a run", "id", left.id)
			l.add(left)
			problems = errors.Join(problems, err)
		}
	}
	return problems
}

func (r *reconciler) clearUp(ctx context.Context, left leftover) error {
	// Without a record nothing was applied, or all has been purged since.
	kept, err := r.readRecord(ctx, left.id)
	if err != nil {
		return err
	}
	key := left.object
	if key.Name == "" {
		key = kept.Object
	}
	if key.Name == "" {
		return nil
	}
	object := &TerraformDeployment{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	err = r.client.Get(ctx, key, object)
	gone := apierrors.IsNotFound(err)
	if err != nil && !gone {
		return err
	}

	d := tfsafe.Deployment{ID: left.id, Backend: r.backend}
	unsettled := kept.stored && slices.Contains(r.terraform.Unsettled(), left.id)
	if unsettled {
		err = r.storeRescued(ctx, object, d)
	} else {
		_, err = r.unlocking(ctx, object, d, r.askForLock)
		if lockIn(err) != nil { // It is a live run's.
			err = nil
		}
	}
	switch {
	case err != nil:
		return err
	case gone && !kept.stored:
		// The next leader has finished the deletion. To a later object with this ID, what the run has stashed since would tell of a lost state.
		return r.stash().drop(ctx, left.id)
	case gone || !unsettled && !left.unseen:
		return nil
	default:
		return client.IgnoreNotFound(r.editStatus(ctx, object, (*Status).askForReconcile))
	}
}

// storeRescued makes no plan, and so needs neither the module nor the inputs.
func (r *reconciler) storeRescued(ctx context.Context, object *TerraformDeployment, d tfsafe.Deployment) error {
	if err := r.sign(ctx, object); client.IgnoreNotFound(err) != nil {
		return err
	}
	d.Stash = r.stash()
	_, err := r.unlocking(ctx, object, d, r.terraform.Show)
	return err
}

func (r *reconciler) askForLock(ctx context.Context, d tfsafe.Deployment) (tfsafe.Result, error) {
	return tfsafe.Result{}, r.terraform.Unlock(ctx, d, "")
}
