package testservers

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Consul is a Consul agent in development mode, which wants no token.
type Consul struct {
	*process
	// Address is host:port of its HTTP API.
	Address string
}

// StartConsul returns a running agent.
func StartConsul(t testing.TB) *Consul {
	t.Helper()
	s := &Consul{}
	s.process = start(t, func(string) launch {
		ports := freePorts(t, 4)
		s.Address = loopback + ":" + ports[0]
		return launch{program: "consul", ready: s.ready, args: []string{
			"agent", "-dev", "-node=test", "-log-level=warn", "-bind=" + loopback, "-client=" + loopback,
			"-http-port=" + ports[0], "-server-port=" + ports[1], "-serf-lan-port=" + ports[2], "-serf-wan-port=" + ports[3],
			"-dns-port=-1", "-grpc-port=-1", "-hcl=disable_update_check = true", "-hcl=connect { enabled = false }",
		}}
	})
	return s
}

// ready creates a session, as a lock does: that needs a leader and a healthy node.
func (s *Consul) ready() error {
	_, err := s.call(http.MethodPut, "/v1/session/create")
	return err
}

func (s *Consul) call(method, path string) ([]byte, error) {
	return call(plainClient(), method, "http://"+s.Address+path, "", nil)
}

// Keys lists the keys that start with prefix.
func (s *Consul) Keys(t testing.TB, prefix string) (keys []string) {
	t.Helper()
	reply, err := s.call(http.MethodGet, "/v1/kv/?keys")
	require.NoError(t, err)
	var all []string
	require.NoError(t, json.Unmarshal(reply, &all))
	for _, key := range all {
		if strings.HasPrefix(key, prefix) {
			keys = append(keys, key)
		}
	}
	return keys
}

// Get returns a key's value.
func (s *Consul) Get(t testing.TB, key string) string {
	t.Helper()
	value, err := s.call(http.MethodGet, "/v1/kv/"+key+"?raw")
	require.NoError(t, err)
	return string(value)
}

// Delete removes a key.
func (s *Consul) Delete(t testing.TB, key string) {
	t.Helper()
	_, err := s.call(http.MethodDelete, "/v1/kv/"+key)
	require.NoError(t, err)
}
