package tfsafetest

import (
	"testing"

	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/fakeserver/releaseserver"
	"github.com/tfsafe/tfsafe/internal/fakeserver/stateserver"
)

// ServeRelease serves the executable at path as a release, on loopback until the
// test ends, and returns the configuration that installs it from there. It is
// signed with a throw-away key, so that verification really runs.
func ServeRelease(t testing.TB, product install.Product, version, path string) install.Config {
	t.Helper()
	if product == "" {
		product = install.Terraform
	}
	server, err := releaseserver.New()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	if err := server.AddFile(string(product), version, path); err != nil {
		t.Fatal(err)
	}
	return install.Config{Product: product, Version: version, Mirror: server.URL, SigningKey: server.Key}
}

const stateToken = "tfsafetest-token"

// StateServer is an http backend that behaves as GitLab documents its state API.
// It is safe for concurrent use.
type StateServer struct{ server *stateserver.Server }

// NewStateServer starts a server on loopback, which stops when the test ends.
func NewStateServer(t testing.TB) *StateServer {
	server := stateserver.Start(stateToken)
	t.Cleanup(server.Close)
	return &StateServer{server}
}

// Backend returns the settings for the named state. The name may use {id} and
// {workspace}. Terraform is told not to retry, so that failures show at once.
func (s *StateServer) Backend(name string) backend.Config {
	settings := backend.GitLabSettings{URL: s.server.URL, Project: "1", Name: name, Username: "test", Token: stateToken}
	return backend.GitLab(settings).With("retry_max", 0)
}

// Names lists the server's records, in order.
func (s *StateServer) Names() []string { return s.server.Names() }

// State returns the named state's JSON, or nil.
func (s *StateServer) State(name string) []byte { return s.server.State(name) }

// SetState replaces the named state. Nil deletes it.
func (s *StateServer) SetState(name string, state []byte) { s.server.SetState(name, state) }

// Lock locks the named state, as a run that has died would leave it.
func (s *StateServer) Lock(name, lockID string) {
	s.server.SetHolder(name, &stateserver.Lock{ID: lockID, Who: "tfsafetest", Created: "2000-01-01T00:00:00Z"})
}

// RefuseWrites makes the server answer 403 to each upload, until Recover.
func (s *StateServer) RefuseWrites() { s.server.SetFault(stateserver.RefuseWrites) }

// DropConnections makes the server drop each connection, until Recover.
func (s *StateServer) DropConnections() { s.server.SetFault(stateserver.Down) }

// Recover ends RefuseWrites and DropConnections.
func (s *StateServer) Recover() { s.server.SetFault(stateserver.Healthy) }
