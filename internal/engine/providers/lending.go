package providers

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"time"

	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/plugin/gateway"
	"github.com/tfsafe/tfsafe/internal/plugin/scriptenv"
	"github.com/tfsafe/tfsafe/internal/sys/supervise"
	"github.com/tfsafe/tfsafe/internal/terraform/journal"
)

// lending is a call's provider processes, and how its gateways reach them.
type lending struct {
	*group
	endpoint *gateway.Endpoint
	// kept is set if they are from an earlier call.
	kept bool
}

// openLender leaves l.lending nil if each gateway is to start its own provider.
func (l *Lease) openLender(ctx context.Context) {
	r := l.request
	if !supervise.HasServices {
		if r.Pool != nil {
			r.Run.Report.Notify(ctx, "the pool keeps no provider, since that needs Linux")
		}
		return
	}
	fresh, err := l.newGroup(ctx)
	if err == nil {
		g := r.Pool.take(fresh)
		l.lending = &lending{group: g, kept: g != fresh}
		l.lending.endpoint, err = g.Open(r.Run.Inputs.TempDir())
	}
	if err != nil {
		l.closeLender(ctx, false)
		r.Run.Report.Notify(ctx, "each step starts its own providers: %v", err)
	}
}

func (l *Lease) newGroup(ctx context.Context) (*group, error) {
	r := l.request
	launch := gateway.Launch{Dir: r.Run.Root(), Env: r.Run.PluginEnv(), Log: journal.Files(r.Run.Dir.Path()).Log()}
	launch.OnlyLooks = r.Use == ToPlan
	launch.SocketDirs = map[string]string{}
	launch.MoreEnv = map[string][]string{}
	for _, provider := range l.providers {
		launch.SocketDirs[provider.Path] = l.socketDirBehindGateway(ctx, provider)
		launch.MoreEnv[provider.Path] = r.collectorSettings(provider)
	}
	cwd, err := os.Stat(launch.Dir)
	if err != nil {
		return nil, err
	}
	// The state counts because an apply, here or elsewhere, can outdate what a provider has cached.
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q %s\n", launch.Dir, r.Run.Binary.Path, r.Run.Inputs.ForPool())
	if r.State != nil && len(r.State.Resources) > 0 {
		fmt.Fprintf(hash, "%q %d\n", r.State.Lineage, r.State.Serial)
	}
	for _, provider := range l.providers {
		fmt.Fprintf(hash, "%q %q %q\n", provider.Path, provider.Hash, launch.SocketDirs[provider.Path])
	}
	return &group{Lender: gateway.NewLender(launch), deployment: r.Run.Dir.Path(), setting: string(hash.Sum(nil)), cwd: cwd, born: time.Now()}, nil
}

// collectorSettings spare a large provider much of the garbage collection of its start, and let its heap
// grow by half. A pool has few starts, and holds more processes without that.
func (r Request) collectorSettings(provider install.Provider) []string {
	env := r.Run.Inputs.Env
	isCallersChoice := env["GOGC"] != "" || env["GOMEMLIMIT"] != ""
	if r.Pool != nil || isCallersChoice || isSmall(provider) || scriptenv.StartsPrograms(provider.Path) {
		return nil
	}
	return []string{"GOGC=200"}
}

// offer returns where a provider's gateways can borrow it, or nil.
func (l *Lease) offer(provider install.Provider, trimmed gateway.Schema) *gateway.Endpoint {
	if l.lending == nil {
		return nil
	}
	l.lending.Offer(provider.Path, trimmed)
	return l.lending.endpoint
}

func (l *Lease) closeLender(ctx context.Context, mayKeep bool) {
	if l.lending == nil {
		return
	}
	if err := l.request.Pool.giveBack(l.lending.group, mayKeep); err != nil {
		l.request.Run.Report.Notify(ctx, "the pool does not keep this deployment's providers: %v", err)
	}
	l.lending = nil
}

// ExpectApply starts the providers for an apply, so that they are ready once that is approved.
// They are configured only by the apply, and so log in only then.
func (l *Lease) ExpectApply() {
	if l.lending != nil {
		l.lending.Renew()
	}
}
