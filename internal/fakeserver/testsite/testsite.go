// Package testsite is what the release and registry test servers share: files
// served from memory on loopback, a throw-away signing key, and archives.
package testsite

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"sync"
	"time"
)

// Site serves files, and records what was asked for. It is safe for concurrent use.
type Site struct {
	// URL is the base, with no final slash.
	URL string

	server *httptest.Server

	mu        sync.Mutex
	files     map[string][]byte
	requests  []string
	intercept func(http.ResponseWriter, *http.Request) bool
}

// New starts a site. With tls set, only its Client trusts it.
func New(tls bool) *Site {
	s := &Site{files: map[string][]byte{}}
	s.server = httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	s.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	if tls {
		s.server.StartTLS()
	} else {
		s.server.Start()
	}
	s.URL = s.server.URL
	return s
}

func (s *Site) serve(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.requests = append(s.requests, r.URL.Path)
	content, found := s.files[r.URL.Path]
	intercept := s.intercept
	s.mu.Unlock()
	switch {
	case intercept != nil && intercept(w, r):
	case !found:
		http.NotFound(w, r)
	default:
		http.ServeContent(w, r, r.URL.Path, time.Time{}, bytes.NewReader(content))
	}
}

// Close stops the server.
func (s *Site) Close() {
	s.server.CloseClientConnections()
	s.server.Close()
}

// Client returns a client that trusts the site's certificate.
func (s *Site) Client() *http.Client { return s.server.Client() }

// Certificate returns the site's certificate in DER, or nil without TLS.
func (s *Site) Certificate() []byte {
	if s.server.Certificate() == nil {
		return nil
	}
	return s.server.Certificate().Raw
}

// Put serves content at path, which starts with a slash. Nil removes the file.
// Nothing is signed again, so this is also how to tamper.
func (s *Site) Put(path string, content []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.files[path] = content; content == nil {
		delete(s.files, path)
	}
}

// PutSigned serves an archive, the list of checksums that holds it, and that
// list's signature, each at its path.
func (s *Site) PutSigned(signer *Signer, archive []byte, archivePath, sumsPath, signaturePath string) error {
	sums := fmt.Appendf(nil, "%s  %s\n", SHA256(archive), path.Base(archivePath))
	signature, err := signer.Sign(sums)
	if err != nil {
		return err
	}
	s.Put(archivePath, archive)
	s.Put(sumsPath, sums)
	s.Put(signaturePath, signature)
	return nil
}

// File returns what is served at path. The caller must not change it.
func (s *Site) File(path string) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.files[path]
}

// Requests returns the path of every request so far.
func (s *Site) Requests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Intercept shows each request to handle first, which reports whether it has
// answered. Nil ends that.
func (s *Site) Intercept(handle func(http.ResponseWriter, *http.Request) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = handle
}
