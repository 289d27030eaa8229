// Package stateserver is an http backend that behaves as GitLab documents its
// Terraform state API, and can be made to fail.
package stateserver

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
)

const (
	route    = "/api/v4/projects/{project}/terraform/state/{name}"
	maxState = 256 << 20
)

// Fault is a way to fail.
type Fault int

// The faults.
const (
	Healthy Fault = iota
	// RefuseWrites answers 403 to each upload of a state. It spares the receipt beside one, so that an apply still begins.
	RefuseWrites
	// RefuseUnlock answers 403 to each unlock.
	RefuseUnlock
	// Down drops every connection.
	Down
)

// Lock is what Terraform says of itself when it locks.
type Lock struct {
	ID, Operation, Info, Who, Version, Created, Path string
}

type record struct {
	state []byte
	lock  *Lock
}

// Server holds the states of one project, by name. It is safe for concurrent use.
type Server struct {
	// URL is the instance's address, on loopback.
	URL string

	server  *httptest.Server
	mu      sync.Mutex
	token   string
	fault   Fault
	records map[string]*record
}

// Start returns a running server that wants token as the password.
func Start(token string) *Server {
	s := &Server{token: token, records: map[string]*record{}}
	mux := http.NewServeMux()
	for pattern, handle := range map[string]handler{
		"GET " + route: s.get, "POST " + route: s.put, "DELETE " + route: s.delete,
		"POST " + route + "/lock": s.lock, "DELETE " + route + "/lock": s.unlock,
	} {
		mux.Handle(pattern, s.guard(handle))
	}
	s.server = httptest.NewServer(mux)
	s.URL = s.server.URL
	return s
}

// Close stops the server.
func (s *Server) Close() { s.server.Close() }

// SetFault makes the server fail from now on, or with Healthy, recover.
func (s *Server) SetFault(fault Fault) { s.locked(func() { s.fault = fault }) }

// SetToken changes the password.
func (s *Server) SetToken(token string) { s.locked(func() { s.token = token }) }

// Names lists the records, those that only a lock has made included.
func (s *Server) Names() (names []string) {
	s.locked(func() { names = slices.Sorted(maps.Keys(s.records)) })
	return names
}

// State returns the named state, or nil.
func (s *Server) State(name string) (state []byte) {
	s.locked(func() {
		if r := s.records[name]; r != nil {
			state = slices.Clone(r.state)
		}
	})
	return state
}

// SetState replaces the named state behind Terraform's back. Nil deletes it.
func (s *Server) SetState(name string, state []byte) {
	s.locked(func() {
		if s.record(name).state = slices.Clone(state); state == nil {
			delete(s.records, name)
		}
	})
}

// Holder returns the named state's lock, or nil.
func (s *Server) Holder(name string) (lock *Lock) {
	s.locked(func() {
		if r := s.records[name]; r != nil {
			lock = r.lock
		}
	})
	return lock
}

// SetHolder locks the named state for somebody else. Nil unlocks it.
func (s *Server) SetHolder(name string, lock *Lock) { s.locked(func() { s.record(name).lock = lock }) }

func (s *Server) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *Server) record(name string) *record {
	if s.records[name] == nil {
		s.records[name] = &record{}
	}
	return s.records[name]
}

// handler answers for the named state, with the server locked.
type handler func(name string, request *http.Request, body []byte) (status int, reply []byte)

func (s *Server) guard(handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, request.Body, maxState))
		status, reply := http.StatusRequestEntityTooLarge, []byte(nil)
		s.locked(func() {
			switch _, password, _ := request.BasicAuth(); {
			case s.fault == Down:
				panic(http.ErrAbortHandler) // net/http's way to drop a connection
			case password != s.token:
				status = http.StatusUnauthorized
			case err == nil:
				status, reply = handle(request.PathValue("name"), request, body)
			}
		})
		w.WriteHeader(status)
		_, _ = w.Write(reply)
	}
}

func (s *Server) get(name string, _ *http.Request, _ []byte) (int, []byte) {
	switch r := s.records[name]; {
	case r == nil:
		return http.StatusNotFound, nil
	case r.state == nil:
		return http.StatusNoContent, nil
	default:
		return http.StatusOK, r.state
	}
}

func (s *Server) put(name string, request *http.Request, body []byte) (int, []byte) {
	var state struct{ Serial *uint64 }
	switch {
	case s.fault == RefuseWrites && !strings.HasSuffix(name, ".tfsafe"):
		return http.StatusForbidden, nil
	case len(body) == 0:
		return http.StatusNoContent, nil
	case json.Unmarshal(body, &state) != nil || state.Serial == nil:
		return http.StatusUnprocessableEntity, nil
	}
	r := s.record(name)
	if r.lock != nil && r.lock.ID != request.URL.Query().Get("ID") {
		return http.StatusConflict, nil
	}
	r.state = body
	return http.StatusOK, nil
}

func (s *Server) delete(name string, _ *http.Request, _ []byte) (int, []byte) {
	if s.records[name] == nil {
		return http.StatusNotFound, nil
	}
	delete(s.records, name)
	return http.StatusOK, nil
}

func (s *Server) lock(name string, _ *http.Request, body []byte) (int, []byte) {
	var lock Lock
	if json.Unmarshal(body, &lock) != nil || lock.ID == "" {
		return http.StatusBadRequest, nil
	}
	r := s.record(name)
	if r.lock == nil {
		r.lock = &lock
		return http.StatusOK, nil
	}
	// GitLab stores only these, and echoes the requester's other fields.
	lock.ID, lock.Who, lock.Created = r.lock.ID, r.lock.Who, r.lock.Created
	reply, _ := json.Marshal(lock) // strings only
	return http.StatusConflict, reply
}

func (s *Server) unlock(name string, _ *http.Request, body []byte) (int, []byte) {
	var lock Lock
	_ = json.Unmarshal(body, &lock) // a forced unlock has no body
	r := s.record(name)
	switch {
	case s.fault == RefuseUnlock:
		return http.StatusForbidden, nil
	case lock.ID != "" && r.lock != nil && lock.ID != r.lock.ID:
		return http.StatusConflict, nil
	}
	r.lock = nil
	return http.StatusOK, nil
}
