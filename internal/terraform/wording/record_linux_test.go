package wording_test

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"

	"github.com/tfsafe/tfsafe/internal/terraform/wording"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testprovider"
)

var record = flag.Bool("record", false, "write what the real binaries print to "+recordedDir)

// scenario makes a binary print something.
type scenario struct {
	// means is what each binary's output must mean.
	means []wording.Meaning
	play  func(*session)
}

func means(meanings ...wording.Meaning) []wording.Meaning { return meanings }

func TestTheBinariesStillSayIt(t *testing.T) {
	if !*record {
		testenv.Long(t)
	}
	for group, scenarios := range map[string]func(*testing.T) map[string]scenario{
		"core": coreScenarios, "http": httpScenarios, "pg": postgresScenarios, "s3": s3Scenarios, "kubernetes": kubernetesScenarios,
		"hosted": hostedScenarios,
	} {
		t.Run(group, func(t *testing.T) {
			for name, s := range scenarios(t) {
				t.Run(name, func(t *testing.T) { s.run(t, group+"-"+name) })
			}
		})
	}
}

func (s scenario) run(t *testing.T, name string) {
	var mu sync.Mutex
	var archive txtar.Archive
	t.Cleanup(func() {
		if slices.SortFunc(archive.Files, func(a, b txtar.File) int { return strings.Compare(a.Name, b.Name) }); *record && len(archive.Files) > 0 {
			assert.NoError(t, os.WriteFile(filepath.Join(recordedDir, name+".txtar"), txtar.Format(&archive), 0o644))
		}
	})
	testenv.EachBinary(t, func(t *testing.T, binary testenv.Binary) {
		session := newSession(t, binary)
		s.play(session)
		transcript := session.scrubbed()
		for _, meaning := range s.means {
			assert.True(t, slices.ContainsFunc(messagesIn(transcript), func(text string) bool { return wording.Means(meaning, text) }),
				"%s is not in:\n%s", wording.Patterns[meaning], transcript)
		}
		mu.Lock()
		defer mu.Unlock()
		archive.Files = append(archive.Files, txtar.File{Name: binary.Product + "-" + binary.Version, Data: []byte(transcript)})
	})
}

// session is one binary in one directory. Its only source of providers is local.
type session struct {
	*testing.T
	binary     testenv.Binary
	dir        string
	cloud      testprovider.Cloud
	env        []string
	transcript strings.Builder
}

func newSession(t *testing.T, binary testenv.Binary) *session {
	s := &session{T: t, binary: binary, dir: t.TempDir(), cloud: testprovider.NewCloud(t)}
	s.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir, "TF_CLI_CONFIG_FILE=" + s.path("cli.tfrc"), "TALLY_DIR=" + string(s.cloud),
		"CHECKPOINT_DISABLE=1", "AWS_EC2_METADATA_DISABLED=true", "TF_INPUT=0", "TF_CLI_ARGS=-no-color",
	}
	s.installation("")
	return s
}

func (s *session) installation(first string) {
	s.write("cli.tfrc", fmt.Sprintf("provider_installation {\n%s\nfilesystem_mirror { path = %q }\n}\n", first, testprovider.Mirror(s)))
}

func (s *session) path(name string) string { return filepath.Join(s.dir, name) }

func (s *session) write(name, text string) {
	testenv.WriteFiles(s, s.dir, map[string]string{name: text})
}

// skipOldest is for what Terraform 1.5 cannot do.
func (s *session) skipOldest() {
	if s.binary.Version == "1.5.7" {
		s.Skip("this version lacks the feature")
	}
}

func (s *session) command(line string) *exec.Cmd {
	cmd := exec.CommandContext(s.Context(), s.binary.Path, strings.Fields(line)...)
	cmd.Dir, cmd.Env = s.dir, s.env
	return cmd
}

// do runs a command that prepares the scenario, and returns its standard output.
func (s *session) do(line string) string {
	cmd := s.command(line)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	require.NoError(s, err, "%s: %s", line, &stderr)
	return string(output)
}

// record keeps what commands write to standard error.
func (s *session) record(lines ...string) {
	for _, line := range lines {
		cmd := s.command(line)
		var stderr strings.Builder
		cmd.Stderr = &stderr
		_ = cmd.Run() // nearly all fail
		s.keep(line, stderr.String())
	}
}

// recordBoth keeps standard output too. It calls meanwhile once the command runs.
func (s *session) recordBoth(line string, meanwhile func(p *os.Process, printed func(text string))) {
	file, err := os.Create(filepath.Join(s.TempDir(), "output"))
	require.NoError(s, err)
	defer file.Close()
	output := func() string {
		data, _ := os.ReadFile(file.Name())
		return string(data)
	}
	cmd := s.command(line)
	cmd.Stdout, cmd.Stderr = file, file
	require.NoError(s, cmd.Start())
	if meanwhile != nil {
		meanwhile(cmd.Process, func(text string) { s.await(func() bool { return strings.Contains(output(), text) }) })
	}
	_ = cmd.Wait() // nearly all fail
	s.keep(line, output())
}

func (s *session) await(condition func() bool) {
	require.Eventually(s, condition, 2*time.Minute, 10*time.Millisecond)
}

func (s *session) keep(line, output string) {
	if output != "" {
		fmt.Fprintf(&s.transcript, "%s%s\n%s\n", prompt, line, strings.TrimRight(output, "\n"))
	}
}

var (
	localPath = regexp.MustCompile(`(^|[\s"=(])/(?:tmp|home|root|usr|opt|var)/[^\s"]*/`)
	localUser = regexp.MustCompile(`(Who: +)\S+@\S+`)
)

// scrubbed replaces the directories and the user of the machine that recorded.
func (s *session) scrubbed() string {
	return localUser.ReplaceAllString(localPath.ReplaceAllString(s.transcript.String(), "$1/dir/"), "${1}user@host")
}
