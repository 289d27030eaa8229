// Package tfsafe runs Terraform or OpenTofu unattended, without losing state,
// duplicating resources or leaking secrets.
//
// Call [Main] first in main, and make one [Engine] with [New]. The engine installs and verifies
// the pinned binary and the providers by itself. Each call takes the whole description of a
// [Deployment], which is a module with its inputs and its backend, and makes the world match it.
// [Engine.Deploy] plans and applies, [Engine.Observe] only plans, and [Engine.Destroy] deletes.
// So a controller can simply call again, until that succeeds or [IsTerminal] says that it cannot.
//
//	result, err := engine.Deploy(ctx, tfsafe.Deployment{
//		ID: "team-a/db", Source: "./db", Backend: backend.Kubernetes("tfstate"),
//	})
//	status.Reason = tfsafe.Reason(err)
//
// # The receipt
//
// To Terraform, a lost state looks like a new deployment, and it creates everything again.
// So tfsafe keeps a receipt beside the state: a short text that names it and any creates under way.
// If the state no longer fits that, or a create may have happened that the state lacks, the call
// stops with an [IncidentError] for a person to decide on. Each call also returns the receipt.
// Passed to the next, it notices what nothing in the backend can, such as a deleted bucket.
//
// # Kills
//
// When the context ends, Terraform gets time to save its state and unlock, and with [Config.Grace] to finish
// what is in flight. If it is killed instead, the next call recovers the objects that it had made.
// With a [Stash], so does another machine.
//
// # Approval
//
// [Deployment.Approve] sees each plan before it is applied. [RefuseDestructive] lets only safe
// plans pass, and [AcceptDigest] applies exactly the plan that a person has seen.
//
// # Speed
//
// [Deployment.MaxAge] spares Terraform's plan when nothing has changed, and a [Pool] keeps providers running between calls.
//
// Package backend says where a state is, package outputs decodes [Result.Outputs], and package
// tfsafetest has a fake engine for unit tests. The manual is in the repository's docs directory.
package tfsafe

import (
	"context"
	"log/slog"
	"time"

	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/engine"
	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/engine/report"
)

// Deployer is the three main calls, for a program to implement itself. It will never grow.
type Deployer interface {
	Deploy(context.Context, Deployment) (Result, error)
	Observe(context.Context, Deployment) (Result, error)
	Destroy(context.Context, Deployment) (Result, error)
}

// Operator is what a reconciler calls. [*Engine] and the fake in package tfsafetest
// implement it. It may gain methods, so a type of your own should embed one of those.
type Operator interface {
	Deployer
	Show(context.Context, Deployment) (Result, error)
	Describe(context.Context, Deployment) (Module, error)
	Delete(ctx context.Context, d Deployment, store func(ctx context.Context, receipt string) error) (Result, error)
	Purge(context.Context, Deployment) error
	Unlock(ctx context.Context, d Deployment, lockID string) error
	Forget(context.Context, Deployment) error
	List() []string
	Unsettled() []string
}

// Config sets up an [Engine]. Dir and Install.Version are required.
type Config struct {
	// Dir holds binaries, providers, and each deployment's private files. Several
	// processes may share it.
	Dir string
	// Install pins the binary, and says where it and providers come from.
	Install install.Config
	// InheritEnv lists the variables, such as "AWS_*" or "*", that Terraform gets
	// from this process beyond the base that [exec.Environment] describes.
	InheritEnv []string
	// MaxConcurrent bounds the runs under way. The default is twice the CPUs.
	MaxConcurrent int
	// Grace is how long Terraform gets to stop once a context has ended, so set it to ten
	// seconds less than the process is then left alive. No change begins in that time. Those in
	// flight run on until only the time to save the state is left: half of Grace, but at least
	// 5 seconds and at most 20. Provisioners are always cut off. With no Grace, providers
	// are told to stop at once, which taints what they are creating, and Terraform gets 20 seconds.
	Grace time.Duration
	// LockTimeout is how long to wait for a locked state. The default is not at all.
	LockTimeout time.Duration
	// LocalState lets a deployment with no backend at all keep its state under
	// Dir. Set it only if that directory is never lost.
	LocalState bool
	// CheckSelection is for a program that a person runs from a shell. It refuses to work on another
	// state than the one that plain Terraform has selected in Source, by TF_WORKSPACE, by its
	// workspace command or by init, unless the deployment's Workspace or Backend says which is meant.
	CheckSelection bool
	// Machine is this machine's name in what an apply records, which MachineGone gets on others. No two
	// machines that run at once from snapshots of one disk may share it. The default is the host name.
	Machine string
	// MachineGone reports whether nothing will ever run again on the machine that had that
	// name when it began an apply. Only then is that apply's lock freed from another. Nil says no.
	// In Kubernetes, [Config.InPod] sets both.
	MachineGone func(ctx context.Context, machine string) (bool, error)
	// Launcher is the path of the tfsafe command, for programs that cannot call Main.
	Launcher string
	// Gateway says when a provider is reached through tfsafe's gateway, a process that makes
	// large providers fast, and records creates so that they survive a kill. Auto uses it
	// for large providers, and in an apply for all.
	Gateway Mode
	// Pool, if set, keeps providers running between calls.
	Pool *Pool
	// Scripts says when tfsafe stands in for the external provider and local-exec,
	// to start scripts as package platform does. Auto means where those would fail.
	Scripts Mode
	// Interpreters maps a script's extension (".rb") or a program's name ("python3")
	// to the command that is to run in its place. It needs a launcher.
	Interpreters map[string][]string
	// Logger gets a record of each event. The default logs nothing.
	Logger *slog.Logger
	// OnEvent is called as a run proceeds, with the context of the call. It must
	// be safe for concurrent runs, and holds up the reporting while it blocks.
	OnEvent func(context.Context, Event)
}

// Engine runs deployments. It is safe for concurrent use: calls for one ID take
// turns, also across processes. An idle Engine holds nothing open.
type Engine struct{ inner *engine.Engine }

var _ Operator = (*Engine)(nil)

// New checks the configuration and returns an Engine. It installs and writes
// nothing: the first call does.
func New(config Config) (*Engine, error) {
	inner, err := engine.New(config.forEngine())
	if err != nil {
		return nil, err
	}
	return &Engine{inner}, nil
}

// forEngine hands the configuration to the engine. A test fails on a field that is left out.
func (c Config) forEngine() engine.Config {
	config := engine.Config{
		Config: inputs.Config{
			Dir: c.Dir, Install: c.Install, InheritEnv: c.InheritEnv, MaxConcurrent: c.MaxConcurrent,
			Grace: c.Grace, LockTimeout: c.LockTimeout, LocalState: c.LocalState, CheckSelection: c.CheckSelection,
			Machine: c.Machine, MachineGone: c.MachineGone, Launcher: c.Launcher,
			Gateway: inputs.Mode(c.Gateway), Scripts: inputs.Mode(c.Scripts), Interpreters: c.Interpreters,
		},
		Listener: report.Listener{Logger: c.Logger, PublicIncident: newIncidentError},
	}
	if c.Pool != nil {
		config.Pool = c.Pool.kept
	}
	if c.OnEvent != nil {
		config.OnEvent = func(ctx context.Context, event report.Event) { c.OnEvent(ctx, newEvent(event)) }
	}
	return config
}
