// Command controller is a Kubernetes controller that keeps Terraform modules
// deployed. Its pods need no disk: states and the stash are in Secrets, and receipts in statuses.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
)

const (
	// defaultGrace is what tfsafe gives Terraform to stop when no Grace is set.
	defaultGrace = 20 * time.Second
	// afterGrace covers the second interrupt, reading the state back, and the status.
	afterGrace = 15 * time.Second
)

type options struct {
	engine                        tfsafe.Config
	pool                          tfsafe.PoolConfig
	namespace, shard, podPrefix   string
	watched                       []string
	metricsAddress, healthAddress string
	interval, planInterval        time.Duration
}

func (o options) timeToStop() time.Duration { return cmp.Or(o.engine.Grace, defaultGrace) + afterGrace }

func main() {
	tfsafe.Main()
	var o options
	flag.StringVar(&o.engine.Dir, "dir", "/data", "the directory that the init container installed into")
	flag.StringVar(&o.engine.Install.Version, "terraform-version", "1.14.9", "the exact version of Terraform")
	flag.Func("provider-mirror", "a directory or URL to take providers from (repeatable)", appendTo(&o.engine.Install.ProviderMirrors))
	flag.Func("inherit-env", "variables for Terraform, such as AWS_* (repeatable)", appendTo(&o.engine.InheritEnv))
	flag.IntVar(&o.engine.MaxConcurrent, "concurrency", 4, "how many objects to reconcile at once")
	flag.DurationVar(&o.engine.Grace, "grace", 0, "how long changes in flight get to finish and be saved; the pod needs 20s more (default: stop them at once)")
	flag.StringVar(&o.namespace, "namespace", "tfsafe", "the namespace of the pods, the states and the leader's Lease")
	flag.Func("watch-namespace", "reconcile only the objects in this namespace (repeatable; default: all)", appendTo(&o.watched))
	flag.StringVar(&o.shard, "shard", "", "reconcile the objects with this value of "+shardLabel+" (default: those without it)")
	flag.StringVar(&o.metricsAddress, "metrics-address", ":8080", "where to serve metrics; 0 turns that off")
	flag.StringVar(&o.healthAddress, "health-address", ":8081", "where to serve /healthz and /readyz; 0 turns that off")
	flag.StringVar(&o.podPrefix, "pod-prefix", "", "a host name that begins with this is that of a pod, whose locks can be freed once it is dead")
	flag.Int64Var(&o.pool.Memory, "pool-bytes", 1<<30, "how much memory providers may take between reconciles")
	flag.DurationVar(&o.pool.MaxAge, "pool-age", 30*time.Minute, "how long a provider is kept, and so its login")
	flag.DurationVar(&o.interval, "interval", 10*time.Minute, "how often to look for drift")
	flag.DurationVar(&o.planInterval, "plan-interval", 6*time.Hour, "how long quick checks stand in for a full plan; 0 turns them off")
	flag.Parse()

	o.engine.Logger = slog.New(slog.NewJSONHandler(os.Stderr, nil))
	ctrl.SetLogger(logr.FromSlogHandler(o.engine.Logger.Handler()))
	if err := run(ctrl.SetupSignalHandler(), o); err != nil {
		o.engine.Logger.Error("the controller has stopped", "error", err)
		os.Exit(1)
	}
}

func appendTo(list *[]string) func(string) error {
	return func(value string) error {
		*list = append(*list, value)
		return nil
	}
}

func run(ctx context.Context, o options) error {
	flush, err := exportSpans(ctx)
	if err != nil {
		return err
	}
	defer flush()
	manager, err := newManager(o)
	if err != nil {
		return err
	}
	o.engine.Pool = tfsafe.NewPool(o.pool)
	defer o.engine.Pool.Close()
	r, err := newReconciler(ctx, manager, o)
	if err != nil {
		return err
	}
	election, err := r.newElection(manager)
	if err != nil {
		return err
	}
	if err := errors.Join(r.watch(ctx, manager, o.engine.MaxConcurrent), manager.Add(r.leftovers)); err != nil {
		return err
	}

	// The pod keeps its Lease until its runs have stopped, and then stores what only it has.
	lastMoments, outOfTime := context.WithCancel(context.WithoutCancel(ctx))
	defer outOfTime()
	context.AfterFunc(ctx, func() { time.AfterFunc(o.timeToStop(), outOfTime) })
	resign := campaign(lastMoments, election)
	err = manager.Start(ctx)
	resign()
	return errors.Join(err, r.leftovers.finish(lastMoments))
}

func newReconciler(ctx context.Context, manager ctrl.Manager, o options) (*reconciler, error) {
	kubeconfig, err := filepath.Abs(filepath.Join(o.engine.Dir, "kubeconfig"))
	if err != nil {
		return nil, err
	}
	if err := writeKubeconfig(kubeconfig, manager.GetConfig()); err != nil {
		return nil, err
	}
	self, err := enterPod(ctx, &o.engine, o.podPrefix, tfsafe.Pod{Namespace: o.namespace, Container: containerName, Kubeconfig: kubeconfig})
	if err != nil {
		return nil, err
	}
	o.engine.OnEvent = newTelemetry(metrics.Registry).observe
	engine, err := tfsafe.New(o.engine)
	if err != nil {
		return nil, err
	}
	r := &reconciler{
		client: manager.GetClient(), cache: manager.GetCache(), recorder: manager.GetEventRecorder(group + "/controller"),
		terraform: engine, backend: backend.Kubernetes(o.namespace).With("config_path", kubeconfig),
		self: self, machineGone: o.engine.MachineGone,
		namespace: o.namespace, shard: o.shard, watched: o.watched,
		interval: o.interval, planInterval: o.planInterval, started: time.Now(),
	}
	r.leftovers = newLeftovers(r)
	// A pod is ready once it could deploy, whether or not it leads.
	installed := func(request *http.Request) error {
		_, err := engine.Check(request.Context(), tfsafe.Deployment{})
		return err
	}
	return r, errors.Join(metrics.Registry.Register(readiness{r.cache, r.shard}),
		manager.AddHealthzCheck("ping", healthz.Ping), manager.AddReadyzCheck("terraform", installed))
}

// newManager leaves the election to leader.go, since a manager that loses its Lease ends the process.
func newManager(o options) (ctrl.Manager, error) {
	if _, err := labels.Parse(inShard(o.shard)); err != nil {
		return nil, err
	}
	scheme, err := newScheme()
	if err != nil {
		return nil, err
	}
	config, err := ctrl.GetConfig()
	if err != nil {
		return nil, err
	}
	// The cache has every shard's objects. So a run hears of a stop after its object has been given
	// to another shard, and the metrics can name an object whose shard has no controller.
	cached := cache.Options{DefaultTransform: cache.TransformStripManagedFields()}
	if len(o.watched) > 0 {
		cached.DefaultNamespaces = map[string]cache.Config{}
		for _, namespace := range o.watched {
			cached.DefaultNamespaces[namespace] = cache.Config{}
		}
	}
	return ctrl.NewManager(config, ctrl.Options{
		Scheme: scheme,
		Cache:  cached,
		Client: client.Options{Cache: &client.CacheOptions{
			DisableFor: []client.Object{&TerraformDeployment{}, &corev1.Secret{}, &corev1.ConfigMap{}, leaseOf(o.namespace, o.shard), definition()},
		}},
		HealthProbeBindAddress:  o.healthAddress,
		Metrics:                 metricsserver.Options{BindAddress: o.metricsAddress},
		GracefulShutdownTimeout: new(o.timeToStop()),
	})
}
