package gateway

import (
	"context"
	"maps"
	"sync"
)

// exchanged is a call that has been made.
type exchanged struct {
	Key   key
	Reply frame
}

// memory is the calls that a gateway need not repeat to a provider.
type memory struct {
	// known are the validations of earlier gateways.
	recall sync.Once
	known  map[key]frame

	mu     sync.Mutex
	learnt report
}

func (m *memory) isConfigured() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.learnt.Configuration.Key != ""
}

func (m *memory) report() *report {
	m.mu.Lock()
	defer m.mu.Unlock()
	return &report{m.learnt.Configuration, maps.Clone(m.learnt.Validations)}
}

// read answers a call that changes nothing, from memory where it can.
func (r *relay) read(ctx context.Context, method string, request frame) (frame, error) {
	if method == r.methods.configure {
		return r.configure(ctx, method, request)
	}
	if r.recall != nil && r.methods.validates(method) && !r.memory.isConfigured() {
		return r.validate(ctx, method, request)
	}
	p, err := r.start("")
	if err != nil {
		return nil, err
	}
	return p.invoke(ctx, method, request)
}

// validate is for a validation that comes before any configuration. Only a provider without
// one may answer that, so an answer from before spares the start of such a provider.
func (r *relay) validate(ctx context.Context, method string, request frame) (frame, error) {
	m, k := &r.memory, r.keyOf(method, request)
	m.recall.Do(func() { m.known = r.recall() })
	if reply, known := m.known[k]; known {
		return reply, nil
	}
	p, err := r.start("")
	if err != nil {
		return nil, err
	}
	reply, err := p.invoke(ctx, method, request)
	if err == nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.learnt.Validations[k] = reply
	}
	return reply, err
}

// configure does not repeat a configuration that the provider has already.
func (r *relay) configure(ctx context.Context, method string, request frame) (frame, error) {
	if r.Line != nil {
		var noting sync.WaitGroup
		noting.Go(func() { r.noteLock(ctx) })
		defer noting.Wait()
	}
	k := r.keyOf(method, request)
	p, err := r.start(k)
	if err != nil {
		return nil, err
	}
	reply := p.configuration.Reply
	if p.configuration.Key != k {
		reply, err = p.invoke(ctx, method, request)
	}
	r.memory.mu.Lock()
	defer r.memory.mu.Unlock()
	r.memory.learnt.Configuration = exchanged{k, reply}
	return reply, err
}
