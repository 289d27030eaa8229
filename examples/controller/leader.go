package main

import (
	"context"
	"crypto/rand"
	"os"
	"strings"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	ctrl "sigs.k8s.io/controller-runtime"
)

// Each shard has one leader. That only spares work: it is the state's lock that keeps two runs
// apart. So a pod that loses its Lease begins nothing new, lets its applies go on, and stands again.

const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	retryPeriod   = 2 * time.Second
)

func leaseOf(namespace, shard string) *coordinationv1.Lease {
	name := strings.TrimSuffix("tfsafe-controller-"+shard, "-")
	return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

// leadership knows this pod's latest term, as a context that ends with it.
type leadership struct {
	mu   sync.Mutex
	term context.Context
}

func (l *leadership) begin(term context.Context) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.term = term
}

func (l *leadership) current() (term context.Context, leads bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.term, l.term != nil && l.term.Err() == nil
}

func (r *reconciler) newElection(manager ctrl.Manager) (*leaderelection.LeaderElector, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	lease := leaseOf(r.namespace, r.shard)
	identity := resourcelock.ResourceLockConfig{Identity: host + "_" + rand.Text()}
	lock, err := resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, lease.Namespace, lease.Name, identity, manager.GetConfig(), renewDeadline)
	if err != nil {
		return nil, err
	}
	return leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: r.lead, OnStoppedLeading: func() {}},
	})
}

// campaign stands for one term after another, until resign is called.
func campaign(ctx context.Context, election *leaderelection.LeaderElector) (resign func()) {
	ctx, cancel := context.WithCancel(ctx)
	var standing sync.WaitGroup
	standing.Go(func() {
		for ctx.Err() == nil {
			election.Run(ctx)
		}
	})
	return func() {
		cancel()
		standing.Wait()
	}
}

// lead lasts for a term. A standby drops what it is asked to reconcile, so each term begins with a look at all objects.
func (r *reconciler) lead(term context.Context) {
	r.leadership.begin(term)
	for r.enqueueAll(term) != nil && sleep(term, retryPeriod) {
		ctrl.Log.Info("trying again to list the shard's objects")
	}
	for sleep(term, r.interval) {
		if err := r.lookAfterOtherShards(term); err != nil {
			ctrl.Log.Error(err, "looking for shards without a controller")
		}
	}
}

// sleep reports whether the context has lasted.
func sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
	return ctx.Err() == nil
}
