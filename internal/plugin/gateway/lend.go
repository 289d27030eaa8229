package gateway

import (
	"context"
	"encoding/json"
	"maps"
	"net"
	"os"
	"slices"
	"sync"
)

// answer serves one gateway's connection.
func (l *Lender) answer(ctx context.Context, conn net.Conn, request loanRequest) {
	if request.Provider == "" {
		l.mu.Lock()
		known := maps.Clone(l.validations)
		l.mu.Unlock()
		_ = json.NewEncoder(conn).Encode(known) // a gateway that gets none asks a provider
		return
	}
	for {
		p, was := l.choose(request)
		if p == nil {
			return
		}
		started := p.ready(ctx)
		if started && (was.justStarted || p.alive(ctx, idleAnswer)) {
			l.takeBack(p, lend(ctx, conn, p, was))
			return
		}
		if l.takeBack(p, nil); !started || ctx.Err() != nil {
			return
		}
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
	files := []*os.File{p.stderr}
	if was.kept {
		var watching sync.WaitGroup
		ctx, stop := context.WithCancel(ctx)
		defer watching.Wait()
		defer stop()
		watching.Go(func() { p.watch(ctx) })
	} else {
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
