package gateway

import (
	"slices"
	"sync"

	"github.com/tfsafe/tfsafe/internal/sys/supervise"
)

// Launch is how Terraform would start a deployment's providers.
type Launch struct {
	Dir string
	Env []string
	// Log is the apply's, which the processes end with.
	Log supervise.Log
	// OnlyLooks is set if no apply follows, which could need a tunnel that a provider has opened. A
	// provider's programs then end with it, even if the host is killed.
	OnlyLooks bool
	// SocketDirs has each executable's [Settings.SocketDir].
	SocketDirs map[string]string
	// MoreEnv has the variables that an executable gets beside Env.
	MoreEnv map[string][]string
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
	if trimmed.hasTypes() {
		l.startUnless(path, anyProcess)
	}
}

// offerAndStart is like Offer, for providers that will all be needed.
func (l *Lender) offerAndStart(schemas map[string]Schema) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for path, schema := range schemas {
		l.offered[path] = schema
		l.startUnless(path, anyProcess)
	}
}

func anyProcess(*process) bool { return true }

// startUnless starts a provider, unless one of its processes will do.
// The caller holds the mutex.
func (l *Lender) startUnless(path string, willDo func(*process) bool) {
	running := slices.ContainsFunc(l.processes, func(p *process) bool { return p.path == path && willDo(p) })
	if !running {
		l.processes = append(l.processes, startProcess(l.launch, path, l.offered[path]))
	}
}

// Renew puts new processes in the place of those that have planned. A provider keeps what it
// has looked up, so one that has planned would miss what the apply makes.
func (l *Lender) Renew() {
	l.mu.Lock()
	for path, schema := range l.offered {
		if schema.hasTypes() {
			l.startUnless(path, (*process).isNew)
		}
	}
	l.mu.Unlock()
	l.end(func(p *process) bool { return !p.isNew() })
}

// BeginApply ends every process that is not new. From then on, none serves a second gateway
// once it has been configured.
func (l *Lender) BeginApply() {
	l.end(func(p *process) bool { return !p.isNew() })
	l.mu.Lock()
	defer l.mu.Unlock()
	l.applying = true
}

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
	l.end(anyProcess)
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
