package testservers

import (
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

const postgresPassword = "pg-first-password"

// Postgres is a PostgreSQL server.
type Postgres struct {
	*process
	// URL is the superuser's connection string, with the password.
	URL string
	// Address is host:port.
	Address string
}

// StartPostgres returns a running server that wants passwords.
func StartPostgres(t testing.TB) *Postgres {
	t.Helper()
	s, psql := &Postgres{}, testenv.Server(t, "psql")
	s.process = start(t, func(dir string) launch {
		testenv.WriteFiles(t, dir, map[string]string{"password": postgresPassword})
		data, port := filepath.Join(dir, "data"), freePorts(t, 1)[0]
		initdb := launch{program: "initdb", notRoot: true, args: []string{
			"--pgdata", data, "--username=postgres", "--pwfile=password", "--auth=password", "--no-sync", "--no-locale", "--encoding=UTF8",
		}}
		output, err := initdb.command(t, dir).CombinedOutput()
		require.NoError(t, err, "%s", output)
		s.Address = loopback + ":" + port
		s.URL = s.URLFor("postgres", postgresPassword)
		return launch{
			program: "postgres", notRoot: true, quit: syscall.SIGQUIT,
			args: []string{"-D", data, "-h", loopback, "-p", port, "-F", "-c", "unix_socket_directories=", "-c", "shared_buffers=16MB"},
			ready: func() error {
				_, err := s.query(psql, "SELECT 1")
				return err
			},
		}
	})
	return s
}

// URLFor returns the connection string of another role.
func (s *Postgres) URLFor(user, password string) string {
	return fmt.Sprintf("postgres://%s@%s/postgres?sslmode=disable", url.UserPassword(user, password), s.Address)
}

// SQL runs statements as the superuser, and returns the rows, one a line.
func (s *Postgres) SQL(t testing.TB, statements string) string {
	t.Helper()
	rows, err := s.query(testenv.Server(t, "psql"), statements)
	require.NoError(t, err, rows)
	return rows
}

func (s *Postgres) query(psql, statements string) (string, error) {
	output, err := exec.Command(psql, "--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--command", statements, s.URL).CombinedOutput()
	return strings.TrimSpace(string(output)), err
}
