// Package hcpserver serves, on loopback, the part of HCP Terraform's API that keeps
// workspaces and their states. It is written from that API's documentation, and has
// never been compared with the service. It runs nothing, and only counts the attempts.
package hcpserver

import (
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// The one organization, and its token.
const (
	Organization = "acme"
	Token        = "a-made-up-hcp-token"
)

// Workspace is what the server holds of one.
type Workspace struct {
	// Execution is "local", "remote" or "agent".
	Execution string
	Project   string
	// Tags has the empty value for a tag that is only a name.
	Tags   map[string]string
	Locked bool
	State  []byte
	// Variables are those of the environment.
	Variables map[string]string
}

// Data is all that the server holds.
type Data struct {
	Workspaces map[string]*Workspace
	Projects   []string
	// StateOnly makes it a service that cannot run Terraform.
	StateOnly bool
	// These make those requests fail.
	RefuseStates, RefuseUnlock, RefuseVariables bool
	// UnlockAnswers are the statuses with which the next requests to unlock fail.
	UnlockAnswers []int
	// RunRequests counts the requests to upload a configuration or to create a run.
	RunRequests int
}

// Server is safe for concurrent use.
type Server struct {
	// Host is the backend's hostname, and CertificateFile what SSL_CERT_FILE must name.
	Host, CertificateFile string
	// OtherHost leads to the same data.
	OtherHost string

	mu   sync.Mutex
	data Data
}

// Start starts a server without workspaces, for the length of the test.
func Start(t testing.TB) *Server {
	s := &Server{data: Data{Workspaces: map[string]*Workspace{}}, CertificateFile: filepath.Join(t.TempDir(), "hcp.pem")}
	for _, host := range []*string{&s.Host, &s.OtherHost} {
		server := httptest.NewUnstartedServer(s.routes())
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		server.StartTLS()
		t.Cleanup(server.Close)
		*host = strings.TrimPrefix(server.URL, "https://")
		// All of httptest's servers have one certificate.
		require.NoError(t, os.WriteFile(s.CertificateFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	}
	return s
}

// With lets a test read and change the data.
func (s *Server) With(use func(*Data)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	use(&s.data)
}

// Put adds or replaces a workspace.
func (s *Server) Put(name string, workspace Workspace) {
	s.With(func(d *Data) { d.Workspaces[name] = &workspace })
}

// Get returns a workspace, or the zero value.
func (s *Server) Get(name string) (workspace Workspace) {
	s.With(func(d *Data) {
		if found := d.Workspaces[name]; found != nil {
			workspace = *found
		}
	})
	return workspace
}

// Names lists the workspaces.
func (s *Server) Names() (names []string) {
	s.With(func(d *Data) { names = slices.Sorted(maps.Keys(d.Workspaces)) })
	return names
}

// object is a JSON object.
type object = map[string]any

// resource is the form of an object in a request.
type resource struct {
	ID         string
	Attributes struct {
		Name, Key, Value, Category string
		Execution                  string `json:"execution-mode"`
		Serial                     uint64
		Lineage, MD5               string
		State                      []byte
		Force                      bool
	}
	Relationships struct {
		Project     struct{ Data struct{ ID string } }
		Tags        struct{ Data []resource }
		TagBindings struct{ Data []resource } `json:"tag-bindings"`
	}
}

// request is one with a good token, whose organization and workspace exist.
type request struct {
	*http.Request
	*Data
	sent      resource
	name      string
	workspace *Workspace
}

// handler returns a status, and a body that is bytes, a complaint or a document.
type handler func(request) (int, any)

func (s *Server) serve(handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, raw *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		var body struct{ Data resource }
		_ = json.NewDecoder(raw.Body).Decode(&body) // most requests have none
		r := request{Request: raw, Data: &s.data, sent: body.Data, name: raw.PathValue("name") + strings.TrimPrefix(raw.PathValue("id"), "ws-")}
		r.workspace = r.Workspaces[r.name]
		status, reply := http.StatusNotFound, any("not found")
		switch organization := raw.PathValue("organization"); {
		case raw.Header.Get("Authorization") != "Bearer "+Token:
			status, reply = http.StatusUnauthorized, "unauthorized"
		case (organization == "" || organization == Organization) && (r.name == "" || r.workspace != nil):
			status, reply = handle(r)
		}
		w.Header().Set("Content-Type", "application/vnd.api+json")
		w.Header().Set("TFP-API-Version", "2.6")
		w.WriteHeader(status)
		switch reply := reply.(type) {
		case []byte:
			_, _ = w.Write(reply)
		case string:
			_ = json.NewEncoder(w).Encode(object{"errors": []object{{"title": reply}}})
		default:
			_ = json.NewEncoder(w).Encode(reply)
		}
	}
}
