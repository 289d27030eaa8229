package e2e_test

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/fakeserver/stateserver"
	"github.com/tfsafe/tfsafe/internal/fakeserver/testsite"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testprovider"
)

func unpack(t *testing.T, fixture string) string {
	archive, err := txtar.ParseFile(filepath.Join("testdata", fixture))
	require.NoError(t, err)
	dir := t.TempDir()
	for _, file := range archive.Files {
		testenv.WriteFiles(t, dir, map[string]string{file.Name: string(file.Data)})
		require.NoError(t, os.Chmod(filepath.Join(dir, file.Name), 0o755))
	}
	return dir
}

func reader(t *testing.T, dir string) func(name string) string {
	return func(name string) string {
		data, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		return strings.TrimSpace(string(data))
	}
}

// The fixtures format1.txtar and format1-rescued.txtar are from release fce76ab.
func TestStoresOfFormat1Open(t *testing.T) {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("the fixture is for linux_amd64")
	}
	installer, err := install.New(filepath.Join(unpack(t, "format1.txtar"), "dir"), install.Config{Version: "1.14.9", Offline: true})
	require.NoError(t, err)
	_, err = installer.Check(t.Context())
	require.NoError(t, err)
	providers, err := installer.CheckProviders(t.Context(), install.ProviderRequest{Required: map[string]string{"hashicorp/null": ""}})
	require.NoError(t, err)
	assert.Equal(t, "3.3.0", providers[0].Version)
}

func TestDeploymentsOfFormat1Open(t *testing.T) {
	t.Parallel()
	binary, fixture := testenv.Terraform(t), unpack(t, "format1.txtar")
	read := reader(t, fixture)
	e := et.New(t, binary)
	require.NoError(t, os.Rename(filepath.Join(fixture, "dir", "runs"), filepath.Join(e.Config.Dir, "runs")))
	kept := filepath.Join(e.Config.Dir, "runs", backend.Name("settled"), "kept", "work", "_", "_", "_", "_", "_", "_")
	d := tfsafe.Deployment{ID: "settled", Source: t.TempDir(), Backend: backend.Local(""), Receipt: read("receipt")}
	require.NoError(t, os.CopyFS(d.Source, os.DirFS(kept)))

	_, err := et.New(t, binary).Observe(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrStateLost, err) // so the receipt alone is understood

	killed := d
	killed.ID, killed.Receipt = "killed", ""
	_, err = e.Deploy(t.Context(), killed)
	assert.Contains(t, et.Incident(t, tfsafe.ErrOutcomeUnknown, err).Addresses, "terraform_data.b")

	observed := e.MustObserve(t, d)
	assert.False(t, observed.Plan.HasChanges())
	assert.Equal(t, read("id"), et.Output[string](t, observed, "id"))
	require.NoError(t, os.RemoveAll(d.Source))
	assert.Len(t, e.MustDestroy(t, d).Plan.Changes, 2)

	testenv.WriteFiles(t, e.Config.Dir, map[string]string{"runs/" + backend.Name("settled") + "/record.json": `{"format": 2, "receipt": {}}`})
	_, err = e.Destroy(t.Context(), d)
	assert.ErrorContains(t, err, "has format 2")
}

func TestARescuedStateOfFormat1IsStored(t *testing.T) {
	t.Parallel()
	binary, fixture := testenv.Terraform(t), unpack(t, "format1-rescued.txtar")
	read, e := reader(t, fixture), et.New(t, binary)
	require.NoError(t, os.Rename(filepath.Join(fixture, "runs"), filepath.Join(e.Config.Dir, "runs")))
	d, server := onGitLab(t)
	d.ID, d.Files, d.Receipt = "rescued", et.MainTF(read("main.tf")), read("receipt")
	server.SetState(et.StateName, []byte(read("backend.tfstate")))

	_, err := et.New(t, binary).Observe(t.Context(), d)
	assert.Len(t, et.Incident(t, tfsafe.ErrOutcomeUnknown, err).Addresses, 2)
	assert.False(t, e.MustObserve(t, d).Plan.HasChanges())
	for _, receipt := range []string{"receipt", "checkpoint"} { // which hide a key that is no secret any more
		d.Receipt = read(receipt)
		assert.False(t, et.New(t, binary).MustObserve(t, d).Plan.HasChanges())
	}
}

// stored is a deployment as an earlier release has left it, with its backend and its objects.
type stored struct {
	tfsafe.Deployment
	// files is where the fixture is unpacked.
	files  string
	server *stateserver.Server
	cloud  testprovider.Cloud
}

func restore(t *testing.T, fixture, id string) stored {
	files := unpack(t, fixture)
	read := reader(t, files)
	server, config := et.GitLab(t)
	server.SetState(et.StateName, []byte(read("backend.tfstate")))
	if lock, err := os.ReadFile(filepath.Join(files, "lock")); err == nil {
		server.SetHolder(et.StateName, &stateserver.Lock{ID: strings.TrimSpace(string(lock)), Created: "2026-01-01T00:00:00Z"})
	}
	cloud := testprovider.Cloud(filepath.Join(files, "cloud"))
	d := tfsafe.Deployment{ID: id, Backend: config, Env: cloud.Env(), Receipt: read("receipt")}
	if module, err := os.ReadFile(filepath.Join(files, "main.tf")); err == nil {
		d.Files = et.MainTF(string(module))
	}
	return stored{Deployment: d, files: files, server: server, cloud: cloud}
}

// onEmptyDir returns the engine of another machine, which knows that the fixture's is gone.
func (s stored) onEmptyDir(t *testing.T) *et.Engine {
	return et.New(t, testenv.Terraform(t), func(c *tfsafe.Config) {
		c.MachineGone = func(context.Context, string) (bool, error) { return true, nil }
		if len(s.cloud.IDs("*")) > 0 {
			useTallyOfTheFixtures(t, c)
		}
	})
}

// onItsDir returns an engine on the fixture's Dir.
func (s stored) onItsDir(t *testing.T) *et.Engine {
	e := s.onEmptyDir(t)
	require.NoError(t, os.Rename(filepath.Join(s.files, "dir", "runs"), filepath.Join(e.Config.Dir, "runs")))
	return e
}

// useTallyOfTheFixtures offers today's test provider as the version that the fixtures' receipts pin.
// It goes into a store of its own, since the shared one would keep that build for good.
func useTallyOfTheFixtures(t *testing.T, c *tfsafe.Config) {
	builds, _ := filepath.Glob(filepath.Join(testprovider.Mirror(t), "example.com/test/tally/*/*"))
	require.Len(t, builds, 1)
	mirror := t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(mirror, "example.com/test/tally/1.0.0", filepath.Base(builds[0])), os.DirFS(builds[0])))
	require.NoError(t, os.Remove(filepath.Join(c.Dir, "providers")))
	c.Install.ProviderMirrors = []string{mirror}
}

// assertTracked checks that the state has the fixture's three objects, and that no other exists.
func (s stored) assertTracked(t *testing.T) {
	ids := s.cloud.IDs("*")
	assert.Len(t, ids, 3)
	for _, id := range ids {
		assert.Contains(t, string(s.server.State(et.StateName)), id)
	}
	assert.Nil(t, s.server.Holder(et.StateName))
}

// assertDeploysNothing also checks that the state keeps its objects and its owner, and is converted only once.
func (s stored) assertDeploysNothing(t *testing.T, e *et.Engine) {
	deploy := func() *statefile.State {
		assert.False(t, e.MustDeploy(t, s.Deployment).Plan.HasChanges())
		state, err := statefile.Parse(s.server.State(et.StateName))
		require.NoError(t, err)
		return state
	}
	before, err := statefile.Parse(s.server.State(et.StateName))
	require.NoError(t, err)
	converted := deploy()
	assert.Equal(t, before.Objects(), converted.Objects())
	assert.Equal(t, before.Mark.Owner, converted.Mark.Owner)
	assert.False(t, converted.Unconverted)
	assert.Equal(t, converted.Serial, deploy().Serial)
}

func TestADownloadOfFce76abIsFetchedAgain(t *testing.T) {
	t.Parallel()
	s := restore(t, "fce76ab-download.txtar", "download")
	var entries []testsite.Entry
	for _, name := range []string{"envs/app/main.tf", "modules/db/main.tf", "modules/db/size"} {
		content, err := os.ReadFile(filepath.Join(s.files, "package", name))
		require.NoError(t, err)
		entries = append(entries, testsite.Entry{Name: name, Mode: 0o644, Content: content})
	}
	testenv.WriteFiles(t, s.files, map[string]string{"package.tgz": string(testsite.TarGz(entries...))})
	s.Source = filepath.Join(s.files, "package.tgz") + "//envs/app"

	e := s.onItsDir(t)
	inClear := filepath.Join(e.Config.Dir, "runs", backend.Name(s.ID), "work/_/_/_/_/_/_/.terraform/terraform.tfstate")
	require.FileExists(t, inClear)
	s.assertDeploysNothing(t, e)
	assert.NoFileExists(t, inClear)
}

func TestADownloadOfFce76abIsDestroyedWithoutItsSource(t *testing.T) {
	t.Parallel()
	s := restore(t, "fce76ab-download.txtar", "download")
	s.Source = filepath.Join(s.files, "gone.tgz") + "//envs/app"
	e := s.onItsDir(t)
	destroyed := e.MustDestroy(t, s.Deployment)
	assert.Equal(t, []string{"delete module.db.terraform_data.db", "delete terraform_data.named"}, et.Actions(destroyed.Plan.Changes))
	assert.Contains(t, e.Notices(), "last applied")
}

// That release recorded no answers, so a person has to import what the run has made.
func TestAnUnsettledRunOfFce76abIsNamedAndImported(t *testing.T) {
	t.Parallel()
	s := restore(t, "fce76ab-unsettled.txtar", "unsettled")
	s.server.SetHolder(et.StateName, nil)
	e := s.onItsDir(t)
	_, err := e.Deploy(t.Context(), s.Deployment)
	assert.Equal(t, []string{"tally_object.b", "tally_object.c"}, et.Incident(t, tfsafe.ErrOutcomeUnknown, err).Addresses)

	s.Imports = map[string]string{"tally_object.b": s.cloud.IDs("b")[0], "tally_object.c": s.cloud.IDs("c")[0]}
	assert.Equal(t, []string{"import tally_object.b", "import tally_object.c"}, et.Actions(e.MustDeploy(t, s.Deployment).Plan.Changes))
	s.assertTracked(t)
}

func TestSettledDeploymentsOf042ba5dOpen(t *testing.T) {
	t.Parallel()
	for fixture, id := range map[string]string{"042ba5d-receipt1.txtar": "plain", "042ba5d-receipt2.txtar": "named"} {
		t.Run(fixture, func(t *testing.T) {
			t.Parallel()
			s := restore(t, fixture, id)
			s.Stash = tfsafe.DirStash(filepath.Join(s.files, "stash"))
			s.MaxAge = time.Hour // The last check is read, but it was made with another backend.
			s.assertDeploysNothing(t, s.onItsDir(t))
		})
	}
}

func TestAStateOf042ba5dCanBeRefreshedBeforeItIsConverted(t *testing.T) {
	t.Parallel()
	s := restore(t, "042ba5d-receipt1.txtar", "plain")
	s.RefreshOnly = true
	assert.False(t, s.onEmptyDir(t).MustDeploy(t, s.Deployment).Plan.HasChanges())
}

func TestUnsettledRunsOf042ba5dAreRecovered(t *testing.T) {
	t.Parallel()
	for _, id := range []string{"unsettled", "rescued"} {
		fixture := "042ba5d-" + id + ".txtar"
		t.Run(id+" from Dir", func(t *testing.T) {
			t.Parallel()
			s := restore(t, fixture, id)
			assert.Empty(t, s.onItsDir(t).MustDeploy(t, s.Deployment).Plan.Changes)
			s.assertTracked(t)
		})
		t.Run(id+" from the stash", func(t *testing.T) {
			t.Parallel()
			s := restore(t, fixture, id)
			s.Stash = tfsafe.DirStash(filepath.Join(s.files, "stash"))
			s.Receipt = ""
			assert.Empty(t, s.onEmptyDir(t).MustDeploy(t, s.Deployment).Plan.Changes)
			s.assertTracked(t)
		})
	}
}

func TestTheReceiptAloneNamesAnUnsettledRunOfEitherRelease(t *testing.T) {
	for fixture, id := range map[string]string{"fce76ab-unsettled.txtar": "unsettled", "042ba5d-unsettled.txtar": "unsettled", "042ba5d-rescued.txtar": "rescued"} {
		receipt, err := ledger.Decode(reader(t, unpack(t, fixture))("receipt"), id)
		require.NoError(t, err)
		require.Len(t, receipt.Runs, 1, fixture)
		assert.Equal(t, []string{"tally_object.b", "tally_object.c"}, slices.Sorted(maps.Keys(receipt.Runs[0].Creates)), fixture)
		assert.Equal(t, id == "rescued", receipt.Runs[0].Unsaved, fixture)
	}
}
