package install_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/testing/registryserver"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

const childVariable = "TFSAFE_TEST_INSTALLER"

// order is what a child process installs.
type order struct {
	Dir, Mirror, Key, ProviderMirror, From string
	Offline                                bool
	Request                                install.ProviderRequest
}

// runChild makes this process an installer, if it was started as one.
func runChild() {
	var o order
	if json.Unmarshal([]byte(os.Getenv(childVariable)), &o) != nil {
		return
	}
	fmt.Println("started")
	if err := o.install(context.Background()); err != nil {
		fmt.Println(fault.Of(err), err)
		os.Exit(1)
	}
	os.Exit(0)
}

func (o order) install(ctx context.Context) error {
	i, err := install.New(o.Dir, install.Config{
		Version: pin, Mirror: o.Mirror, SigningKey: o.Key, ProviderMirrors: []string{o.ProviderMirror}, From: o.From, Offline: o.Offline,
		OnEvent: func(_ context.Context, e install.Event) { fmt.Println(e.Message) },
	})
	if err != nil {
		return err
	}
	hold := i.Hold()
	defer hold.Release()
	b, err := hold.Binary(ctx)
	if err != nil {
		return err
	}
	providers, err := hold.Providers(ctx, o.Request)
	if err != nil {
		return err
	}
	fmt.Println("ready", b.SHA256, providers[0].Hash)
	return nil
}

// order moves a specimen's provider to the release site, which needs no certificate.
func (w *world) order(s specimen) order {
	require.NoError(w.t, w.releases.Add("terraform", pin, s.binary))
	require.NoError(w.t, w.registry.Add(s.address, s.version, s.provider))
	paths := registryserver.PathsOf(s.address, s.version)
	for _, path := range []string{paths.MirrorIndex, paths.MirrorVersion, paths.Archive} {
		w.releases.Put(path, w.registry.File(path))
	}
	return order{Dir: w.dir, Mirror: w.releases.URL, Key: w.releases.Key, ProviderMirror: w.releases.URL + "/mirror/", Request: s.request()}
}

func (o order) command(t *testing.T) *exec.Cmd {
	text, err := json.Marshal(o)
	require.NoError(t, err)
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), self)
	cmd.Env = append(os.Environ(), childVariable+"="+string(text))
	return cmd
}

func TestProcessesShareOneDownload(t *testing.T) {
	w := newWorld(t)
	o := w.order(stubSpecimen())
	var children [16]*exec.Cmd
	var outputs [16]strings.Builder
	for n := range children {
		children[n] = o.command(t)
		children[n].Stdout = &outputs[n]
		require.NoError(t, children[n].Start())
	}
	for _, child := range children {
		assert.NoError(t, child.Wait())
	}
	requests := w.requests()
	assert.Len(t, requests, 6, "index, signature, checksums and archive; version document and package")
	want := fmt.Sprintln("ready", w.binary().SHA256, w.provider(prefers("1.0.0")).Hash)
	for n := range outputs {
		assert.Contains(t, outputs[n].String(), want)
	}
}

// runFor runs an installer, and kills it if it takes longer than limit.
func runFor(t *testing.T, o order, limit time.Duration) (took time.Duration, killed bool) {
	cmd := o.command(t)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	_, err = bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	started := time.Now()
	timer := time.AfterFunc(limit, func() { _ = cmd.Process.Kill() })
	err = cmd.Wait()
	if timer.Stop() {
		require.NoError(t, err)
	}
	return time.Since(started), err != nil
}

func TestAKilledInstallerLeavesNothingThatPasses(t *testing.T) {
	s := stubSpecimen()
	if testenv.IsLong() {
		s = realSpecimen(t, testenv.Mirror(t), "random")
	}
	w := newWorld(t)
	// Not t.TempDir: on Windows a killed installer's child can keep its file for a while.
	volume, err := os.MkdirTemp("", "killed")
	require.NoError(t, err)
	defer os.RemoveAll(volume)
	o := w.order(s)
	w.cfg.ProviderMirrors = []string{o.ProviderMirror}
	whole, _ := runFor(t, o, time.Hour)

	random, outcomes := rand.New(rand.NewPCG(3, 50)), map[string]int{}
	rounds := 50
	if runtime.GOOS == "windows" && !testenv.IsLong() {
		rounds = 12 // starting a process is slow there
	}
	for round := range rounds {
		if round%3 == 2 { // be killed in the middle of a repair
			require.NoError(t, os.Truncate(w.binary().Path, 4096))
			require.NoError(t, os.Truncate(w.provider(o.Request).Path, 4096))
		} else {
			w.dir = filepath.Join(volume, fmt.Sprint(round))
			o.Dir = w.dir
		}
		took, killed := runFor(t, o, time.Duration(random.Float64()*float64(whole)))
		if !killed {
			whole = took
		}

		b, binaryErr := w.installer().Check(t.Context())
		if binaryErr == nil {
			requireContent(t, b.Path, s.binary)
		}
		providers, providerErr := w.installer().CheckProviders(t.Context(), o.Request)
		if providerErr == nil {
			requireContent(t, providers[0].Path, s.provider)
		}
		outcomes[fmt.Sprintf("killed=%t binary=%q provider=%q", killed, string(fault.Of(binaryErr)), string(fault.Of(providerErr)))]++

		requireContent(t, w.binary().Path, s.binary)
		requireContent(t, w.provider(o.Request).Path, s.provider)
		if round%3 != 1 {
			prunedNames(t, w.dir, install.PruneOptions{})
			for _, name := range w.stored() {
				assert.True(t, runtime.GOOS == "windows" && strings.Contains(name, ".staging"), "%s is left", name)
			}
		}
	}
	t.Log(outcomes)
	assert.Greater(t, len(outcomes), 1, "every kill came at the same stage")
}
