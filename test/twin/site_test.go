package twin

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/fakeserver/stateserver"
	"github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testcloud"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

// site is what each twin has of its own.
type site struct {
	cloud testcloud.Cloud
	// source is the module's directory, and state the path of its state.
	source string
	state  string
	// server has the state in place of that path, unless it is nil.
	server *stateserver.Server
	// env leads the provider to the cloud.
	env map[string]string
	// written are the files of the last run.
	written map[string]string
}

func newSite(t *testing.T, s setup) site {
	cloud := t.TempDir()
	// Go programs this short are cheaper without the collector.
	env := map[string]string{testcloud.DirVariable: cloud, "GOGC": "off"}
	if s.caches {
		env[testcloud.CacheVariable] = "1"
	}
	if s.protocol5 {
		env[testcloud.Protocol5Variable] = "1"
	}
	return site{cloud: testcloud.Cloud(cloud), source: t.TempDir(), state: filepath.Join(t.TempDir(), "state.json"), env: env}
}

// write brings the module's directory up to date, as a checkout would.
func (s *site) write(t *testing.T, files map[string]string) {
	changed := map[string]string{}
	for name, content := range files {
		if s.written[name] != content {
			changed[name] = content
		}
	}
	for name := range s.written {
		if files[name] == "" {
			require.NoError(t, os.Remove(filepath.Join(s.source, name)))
		}
	}
	testenv.WriteFiles(t, s.source, changed)
	s.written = maps.Clone(files)
}

// outcome is what a run has left.
type outcome struct {
	// failure is the error's text, or empty.
	failure string
	cloud   map[string]testcloud.Object
	log     []string
	state   state
	// outputs are those that the caller is shown after a success.
	outputs map[string]any
}

func (o outcome) succeeded() bool { return o.failure == "" }

func (s *site) storedState(t *testing.T) []byte {
	if s.server != nil {
		return s.server.State(enginetest.StateName)
	}
	content, err := os.ReadFile(s.state)
	if !errors.Is(err, fs.ErrNotExist) {
		require.NoError(t, err)
	}
	return content
}

func (s *site) outcome(t *testing.T, failure error) outcome {
	cloud, err := s.cloud.List("*")
	require.NoError(t, err)
	log, err := s.cloud.TakeLog()
	require.NoError(t, err)
	o := outcome{cloud: cloud, log: log, state: parseState(t, s.storedState(t))}
	if failure != nil {
		o.failure = failure.Error()
	}
	return o
}
