package gateway

import (
	"slices"
	"sync"
	"time"

	"github.com/tfsafe/tfsafe/internal/sys/supervise"
)

// LoginFreshness is how long after its configuration a process may still go on to apply.
// Plain Terraform logs in anew for an apply, which so has the login's whole life.
const LoginFreshness = 30 * time.Second

// Launch is how Terraform would start a deployment's providers.
type Launch struct {
	Dir string
	Env []string
	// Log is the apply's, which the processes end with.
	Log supervise.Log
}

// Lender runs the provider processes of one deployment, and lends each to one gateway at a
// time. Once a process has a configuration, it gets only that configuration's calls.
type Lender struct {
	launch Launch
	// stopServing is nil between calls.
	stopServing func()

	mu sync.Mutex
	// offered has the schemas of this call's providers, by executable.
	offered     map[string]Schema
	processes   []*process
	validations map[key]frame
	applying    bool
}

// NewLender returns one without processes.
func NewLender(launch Launch) *Lender { return &Lender{launch: launch, validations: map[key]frame{}} }

// Open begins a call, which Rest or Close ends. Its gateways borrow from the returned endpoint.
func (l *Lender) Open(tempDir string) (*Endpoint, error) {
	s, err := openSocket(tempDir)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.offered, l.stopServing = map[string]Schema{}, serve(s, l.answer)
	return &s.endpoint, nil
}

// Offer lets gateways borrow a provider. If the trimmed schema shows that it will be
// needed, it starts now, beside Terraform.
func (l *Lender) Offer(path string, trimmed Schema) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.offered[path] = trimmed
	if trimmed.hasTypes() && !slices.ContainsFunc(l.processes, func(p *process) bool { return p.path == path }) {
		l.processes = append(l.processes, startProcess(l.launch, path, trimmed))
	}
}

// BeginApply ends the processes that may not apply: those of earlier calls, those whose login
// is no longer fresh, and the configured ones of the executables that are outdated.
func (l *Lender) BeginApply(outdated map[string]bool) {
	l.end(func(p *process) bool {
		return p.kept || p.configuration.Key != "" && (time.Since(p.configuredAt) > LoginFreshness || outdated[p.path])
	})
	l.mu.Lock()
	defer l.mu.Unlock()
	l.applying = true
}

// EndIdle ends the processes that no gateway has.
func (l *Lender) EndIdle() { l.end(func(p *process) bool { return !p.lent }) }

// EndKept ends the processes of earlier calls, even if they are at work.
func (l *Lender) EndKept() { l.end(func(p *process) bool { return p.kept }) }

// Rest ends a call, and keeps the processes that it has used for a later one. It reports
// whether that is possible: not after an apply, nor if they have left programs running.
func (l *Lender) Rest() bool {
	l.closeSocket()
	l.end(func(p *process) bool { return !p.used })
	l.mu.Lock()
	defer l.mu.Unlock()
	var pids []int
	for _, p := range l.processes {
		p.used, p.kept, pids = false, true, append(pids, p.pid())
	}
	return !l.applying && len(pids) > 0 && l.launch.Log.OnlyServices(pids)
}

// Memory returns the resident bytes of a lender at rest: those that are its processes' own,
// and by executable, the pages that they share with all others of that provider.
func (l *Lender) Memory() (own int64, shared map[string]int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	shared = map[string]int64{}
	for _, p := range l.processes {
		private, ofFiles := resident(p.pid())
		own, shared[p.path] = own+private, max(shared[p.path], ofFiles)
	}
	return own, shared
}

// Close ends a call's processes, and all that they have started. It needs the deployment's
// turn; without that, use EndKept.
func (l *Lender) Close() {
	l.closeSocket()
	l.end(func(*process) bool { return true })
	l.launch.Log.EndServices()
}

func (l *Lender) closeSocket() {
	if l.stopServing != nil {
		l.stopServing()
		l.stopServing = nil
	}
}

// end returns once the chosen processes have ended.
func (l *Lender) end(chosen func(*process) bool) {
	l.mu.Lock()
	ending := slices.DeleteFunc(slices.Clone(l.processes), func(p *process) bool { return !chosen(p) })
	for _, p := range ending {
		p.lent = true // so that no gateway gets it meanwhile
	}
	l.mu.Unlock()
	endAll(ending)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.processes = slices.DeleteFunc(l.processes, func(p *process) bool { return slices.Contains(ending, p) })
}
