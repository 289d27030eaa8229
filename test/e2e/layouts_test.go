package e2e_test

import (
	"encoding/json"
	"io/fs"
	"os"
	osexec "os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testgit"
)

// probe makes a different local.v show in the addresses, the plan and the outputs.
const probe = `
resource "terraform_data" "probe" { for_each = toset([sha1(jsonencode(local.v))]) }
output "v" { value = jsonencode(local.v) }`

// lateProbe is for a local.v that only an apply makes known.
const lateProbe = `
resource "terraform_data" "probe" { triggers_replace = local.v }
output "v" { value = jsonencode(local.v) }`

type layout struct {
	root  string
	files map[string]string
	setup []string
}

func readLayouts(t *testing.T) map[string]*layout {
	archive, err := txtar.ParseFile(filepath.Join("testdata", "layouts.txtar"))
	require.NoError(t, err)
	layouts := map[string]*layout{}
	for _, file := range archive.Files {
		name, rest, _ := strings.Cut(file.Name, "/")
		if layouts[name] == nil {
			layouts[name] = &layout{root: path.Dir(rest), files: map[string]string{path.Join(path.Dir(rest), "probe.tf"): probe}}
			if strings.Contains(string(file.Data), "local_file") {
				layouts[name].files[path.Join(path.Dir(rest), "probe.tf")] = lateProbe
			}
		}
		if rest == "SETUP" {
			layouts[name].setup = strings.Fields(string(file.Data))
		} else {
			layouts[name].files[rest] = string(file.Data)
		}
	}
	return layouts
}

// build returns a new copy, in a directory called repo.
func (l *layout) build(t *testing.T) string {
	repo := filepath.Join(t.TempDir(), "repo")
	testenv.WriteFiles(t, repo, l.files)
	for name, content := range l.files {
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			require.NoError(t, os.Remove(filepath.Join(repo, name)))
			require.NoError(t, os.Symlink(strings.TrimSpace(target), filepath.Join(repo, name)))
		}
	}
	if slices.Contains(l.setup, "git") {
		testgit.Commit(t, repo, nil)
		testgit.Run(t, repo, "tag", "v1")
		testgit.Commit(t, repo, map[string]string{"later": ""})
	}
	if slices.Contains(l.setup, "worktree") {
		main := filepath.Join(t.TempDir(), "main")
		require.NoError(t, os.Rename(repo, main))
		testgit.Run(t, main, "worktree", "add", "-b", "linked", repo)
	}
	return repo
}

func (l *layout) env(t *testing.T) map[string]string {
	env := map[string]string{"PATH": os.Getenv("PATH") + string(filepath.ListSeparator) + testenv.Packers(t)}
	for _, word := range l.setup {
		if name, value, assigns := strings.Cut(word, "="); assigns {
			env[name] = value
		}
	}
	return env
}

// contents maps each file and link under dir to what it holds, but for those that skip names.
func contents(t *testing.T, dir string, skip ...string) map[string]string {
	found := map[string]string{}
	require.NoError(t, filepath.WalkDir(dir, func(file string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(dir, file)
		switch target, _ := os.Readlink(file); {
		case err != nil:
			return err
		case slices.Contains(skip, name) && entry.IsDir():
			return fs.SkipDir
		case slices.Contains(skip, name):
		case entry.IsDir() || target != "":
			found[name] = "-> " + target
		default:
			data, err := os.ReadFile(file)
			found[name] = string(data)
			return err
		}
		return nil
	}))
	return found
}

// plainly runs a command of Terraform's own in dir, which must succeed.
func plainly(t *testing.T, binary testenv.Binary, dir string, env map[string]string, args ...string) string {
	t.Helper()
	cmd := osexec.CommandContext(t.Context(), binary.Path, args...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "CHECKPOINT_DISABLE=1", "TF_CLI_CONFIG_FILE=" + os.DevNull, "TF_CLI_ARGS=-no-color"}
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}

func TestEverydayLayoutsDoWhatTheyDoUnderTerraform(t *testing.T) {
	t.Parallel()
	testenv.Unix(t)
	layouts := readLayouts(t)
	require.GreaterOrEqual(t, len(layouts), 40)
	for name, l := range layouts {
		t.Run(name, func(t *testing.T) {
			if t.Parallel(); slices.Contains(l.setup, "binaries") {
				testenv.AllBinaries(t, l.compare)
			} else {
				l.compare(t, testenv.Terraform(t))
			}
		})
	}
}

func (l *layout) compare(t *testing.T, binary testenv.Binary) {
	theirs, ours := l.build(t), l.build(t)
	theirRoot, state := filepath.Join(theirs, l.root), filepath.Join(t.TempDir(), "adopted.tfstate")
	plainly(t, binary, theirRoot, l.env(t), "init", "-plugin-dir="+testenv.Mirror(t))
	plainly(t, binary, theirRoot, l.env(t), "apply", "-auto-approve", "-state="+state)
	plainly(t, binary, theirRoot, l.env(t), "plan", "-detailed-exitcode", "-state="+state)
	wanted := slices.DeleteFunc(strings.Fields(plainly(t, binary, theirRoot, nil, "state", "list", "-state="+state)), func(address string) bool {
		return strings.HasPrefix(address, "data.")
	})
	var stored struct {
		Outputs map[string]struct{ Value string }
	}
	require.NoError(t, json.Unmarshal([]byte(reader(t, filepath.Dir(state))("adopted.tfstate")), &stored))

	source := func(repo string) string {
		if slices.Contains(l.setup, "download") {
			return "git::file://" + repo + "//" + l.root
		}
		return filepath.Join(repo, l.root)
	}
	deploy := func(d tfsafe.Deployment) {
		e := et.New(t, binary)
		result := e.MustDeploy(t, d)
		var addresses []string
		for _, resource := range result.Resources {
			addresses = append(addresses, resource.Address)
		}
		assert.Equal(t, stored.Outputs["v"].Value, et.Output[string](t, result, "v"), "in place: %t", d.InPlace)
		assert.ElementsMatch(t, wanted, addresses)
		assert.Empty(t, result.Warnings)
		assert.False(t, e.MustObserve(t, d).Plan.HasChanges(), "the second plan")
		if !d.InPlace || testenv.IsLong() {
			d.ID, d.Source, d.Backend = "adopted", source(theirs), backend.Local(state)
			adopted := e.MustObserve(t, d).Plan
			assert.Empty(t, slices.Concat(adopted.Changes, adopted.Drift, adopted.Outputs), "Terraform's own state")
		}
	}

	untouched := contents(t, ours)
	d := tfsafe.Deployment{ID: "new", Source: source(ours), Backend: backend.Local(""), Env: l.env(t)}
	if slices.Contains(l.setup, "refused") {
		_, err := et.New(t, binary).Deploy(t.Context(), d)
		et.RequireReason(t, tfsafe.ErrInvalid, err)
		assert.ErrorContains(t, err, "InPlace")
	} else {
		deploy(d)
	}
	assert.Equal(t, untouched, contents(t, ours), "a run in a copy writes to no file of the caller's")

	d.InPlace = true
	if !slices.Contains(l.setup, "download") {
		deploy(d)
		terraforms := []string{".git", path.Join(l.root, ".terraform"), path.Join(l.root, ".terraform.lock.hcl")}
		assert.Equal(t, contents(t, theirs, terraforms...), contents(t, ours, terraforms...), "the files after a run in place")
	}
}
