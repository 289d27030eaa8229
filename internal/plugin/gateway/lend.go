package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net"
	"os"
	"slices"
	"sync"
)

// answer serves one gateway's connection.
func (l *Lender) answer(ctx context.Context, conn net.Conn, request loanRequest) {
	if request.Provider == "" {
		_ = json.NewEncoder(conn).Encode(l.knownValidations()) // a gateway that gets none asks a provider
		return
	}
	if p, was := l.reserve(ctx, request); p != nil {
		l.takeBack(p, lend(ctx, conn, p, was))
	}
}

func (l *Lender) knownValidations() map[key]frame {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.validations)
}

// reserve returns a process that works, or nil.
func (l *Lender) reserve(ctx context.Context, request loanRequest) (*process, past) {
	for {
		p, was := l.choose(request)
		if p == nil {
			return nil, past{}
		}
		started := p.ready(ctx)
		if started && (was.justStarted || p.alive(ctx, idleAnswer)) {
			return p, was
		}
		l.takeBack(p, nil)
		if !started || ctx.Err() != nil {
			return nil, past{}
		}
	}
}

// lendToHost is a loan without a gateway.
func (l *Lender) lendToHost(ctx context.Context, request loanRequest) (*upstream, error) {
	p, was := l.reserve(ctx, request)
	if p == nil {
		return nil, errors.New("the provider has not started")
	}
	stopWatching := watchIfKept(ctx, p, was)
	return &upstream{p.provider.connection, p.provider.exited, was.configuration, func(r *report) {
		stopWatching()
		l.takeBack(p, r)
	}}, nil
}

// watchIfKept has a process of an earlier call killed if it hangs, until stop has returned.
func watchIfKept(ctx context.Context, p *process, was past) (stop func()) {
	var watching sync.WaitGroup
	ctx, cancel := context.WithCancel(ctx)
	if was.kept {
		watching.Go(func() { p.watch(ctx) })
	}
	return func() {
		cancel()
		watching.Wait()
	}
}

// past is what a process has done before a loan.
type past struct {
	configuration exchanged
	// justStarted is set for a process that was started for this loan, and kept for one of an earlier call.
	justStarted, kept bool
}

// choose reserves an idle process with the very configuration, or else one without any,
// which it starts if it must. It returns nil for a provider that is not on offer.
func (l *Lender) choose(request loanRequest) (*process, past) {
	l.mu.Lock()
	defer l.mu.Unlock()
	schema, offered := l.offered[request.Provider]
	if !offered {
		return nil, past{}
	}
	idle := func(configuration key) int {
		return slices.IndexFunc(l.processes, func(p *process) bool {
			return p.path == request.Provider && !p.lent && p.configuration.Key == configuration
		})
	}
	i := idle(request.Configuration)
	if i < 0 {
		i = idle("")
	}
	justStarted := i < 0
	if justStarted {
		i = len(l.processes)
		l.processes = append(l.processes, startProcess(l.launch, request.Provider, schema))
	}
	p := l.processes[i]
	was := past{p.configuration, justStarted, p.kept}
	p.lent = true
	p.used = true
	return p, was
}

// lend returns the gateway's report, or nil if it has hung up without one.
func lend(ctx context.Context, conn net.Conn, p *process, was past) (r *report) {
	p.stopDraining()
	defer p.drain()
	defer watchIfKept(ctx, p, was)()
	files := []*os.File{p.stderr}
	if !was.kept {
		files = append(files, p.tether, p.provider.stdout)
	}
	if sendFiles(conn, files) != nil || json.NewEncoder(conn).Encode(loan{p.provider.access, was.configuration}) != nil || json.NewDecoder(conn).Decode(&r) != nil {
		return nil
	}
	return r
}

// takeBack ends a process that comes without a report, or has done its part of an apply.
func (l *Lender) takeBack(p *process, r *report) {
	l.mu.Lock()
	spent := r == nil || l.applying && r.Configuration.Key != ""
	if !spent {
		p.lent, p.configuration = false, r.Configuration
		maps.Copy(l.validations, r.Validations)
	}
	l.mu.Unlock()
	if spent {
		l.end(func(other *process) bool { return other == p })
	}
}
