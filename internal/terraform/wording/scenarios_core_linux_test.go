package wording_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tfsafe/tfsafe/internal/terraform/wording"
	"github.com/tfsafe/tfsafe/internal/testing/testprovider"
)

const (
	apply     = "apply -auto-approve"
	oneObject = `resource "terraform_data" "a" {}` + "\n"
	oneTally  = testprovider.Require + `resource "tally_object" "a" { name = "a" }` + "\n"
)

func state(lineage string, serial int, resources string) string {
	return fmt.Sprintf(`{"version": 4, "terraform_version": "1.5.7", "lineage": %q, "serial": %d, "resources": [%s]}`, lineage, serial, resources)
}

func stored(mode, kind string) string {
	return fmt.Sprintf(`{"mode": %q, "type": %q, "name": "b", "provider": "provider[\"example.com/test/tally\"]", `+
		`"instances": [{"attributes": {"id": "b.1"}}]}`, mode, kind)
}

func coreScenarios(*testing.T) map[string]scenario {
	return map[string]scenario{
		"lock-held": {means(wording.LockNotAcquired, wording.LockHeld), func(s *session) {
			s.write("main.tf", oneObject)
			s.lock("terraform.tfstate")
			s.record("plan")
			s.write("backend.tf", "terraform {\nbackend \"local\" { path = \"other\" }\n}")
			s.lock(".terraform/terraform.tfstate")
			s.record("init")
		}},
		"lock-file-outdated": {means(wording.LockFileOutdated), func(s *session) {
			s.write("main.tf", "terraform {\nbackend \"local\" {}\n}")
			s.write(".terraform.lock.hcl", `provider "example.com/test/unused" { version = "1.0.0" }`)
			s.record("init -lockfile=readonly")
			require.FileExists(s, s.path(".terraform/terraform.tfstate"), "the backend is set up all the same")
		}},
		"legacy-provider": {means(wording.LegacyProvider), func(s *session) {
			s.write("main.tf", "terraform {\nbackend \"local\" { path = \"old\" }\n}")
			s.write("old", state("L", 1, `{"mode": "managed", "type": "null_resource", "name": "a", "provider": "provider.null", "instances": [{"attributes": {}}]}`))
			s.record("init")
			require.FileExists(s, s.path(".terraform/terraform.tfstate"), "the backend is set up all the same")
		}},
		"workspace-exists": {means(wording.WorkspaceExists), func(s *session) {
			s.do("workspace new blue")
			s.record("workspace new blue")
		}},
		"bad-backend-settings": {means(wording.BadBackendSettings), func(s *session) {
			server := httptest.NewServer(http.NotFoundHandler())
			defer server.Close()
			noPath := fmt.Sprintf(`"consul" { address = %q }`, server.Listener.Addr()) // at which some versions crash
			for _, block := range []string{`"http" {}`, noPath, `"local" { path = [] }`, `"nope" {}`} {
				s.write("main.tf", "terraform {\nbackend "+block+"\n}")
				s.record("init")
			}
			s.record("plan")
			s.write("main.tf", "terraform {\nbackend \"local\" {}\n}")
			s.write("settings.json", `{"nope": 1}`)
			s.record("init -backend-config=nope=1", "init -backend-config=settings.json")
			s.write("main.tf", "output \"a\" {}") // HCL's own wording, which some backends give too
			s.record("validate")
		}},
		"push-conflict": {means(wording.PushConflict), func(s *session) {
			s.write("terraform.tfstate", state("ours", 5, stored("managed", "tally_object")))
			s.write("unrelated", state("theirs", 6, ""))
			s.write("older", state("ours", 4, ""))
			s.write("different", state("ours", 5, ""))
			s.record("state push unrelated", "state push older", "state push different")
		}},
		"stale-plan": {means(wording.StalePlan), func(s *session) {
			s.write("main.tf", oneObject)
			s.write("terraform.tfstate", state("ours", 5, ""))
			s.do("plan -out=plan")
			for _, lineage := range []string{"ours", "theirs"} {
				s.write("terraform.tfstate", state(lineage, 6, ""))
				s.record("apply plan")
			}
		}},
		"bad-variable": {means(wording.BadVariable), func(s *session) {
			s.write("main.tf", "variable \"size\" {\n  type = number\n  validation {\n    condition = var.size > 0\n    error_message = \"Too small.\"\n  }\n}\n")
			s.write("v.tfvars", "size = 0\n")
			s.write("v.tfvars.json", "{\n\"size\": 0\n}\n")
			s.record("plan", "plan -var=size=x", "plan -var=size=0")
			s.recordBoth("plan -json -var-file=v.tfvars", nil)
			s.recordBoth("plan -json -var-file=v.tfvars.json", nil)
			s.write("main.tf", "variable \"list\" { type = list(number) }\noutput \"a\" { value = var.list }\n")
			s.write("v.tfvars", "list = [\n\n\"x\"]\n")
			s.record("plan -var=list=[", "plan -var-file=v.tfvars", "refresh", "console")
		}},
		"wrong-version": {means(wording.WrongVersion), func(s *session) {
			s.write("main.tf", `terraform { required_version = "< 1.0" }`)
			s.record("init")
		}},
		"module-not-fetched": {means(wording.ModuleNotFetched), func(s *session) {
			registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if strings.Contains(r.URL.Path, "forbidden") {
					w.WriteHeader(http.StatusForbidden)
				} else {
					w.WriteHeader(http.StatusNotFound)
				}
			}))
			defer registry.Close()
			s.write("cli.tfrc", fmt.Sprintf("host \"registry.test\" {\nservices = { \"modules.v1\" = %q }\n}", registry.URL+"/"))
			for _, source := range []string{registry.URL + "/a.zip", "registry.test/a/absent/c", "registry.test/a/forbidden/c"} {
				s.write("main.tf", fmt.Sprintf(`module "a" { source = %q }`, source))
				s.record("get")
			}
		}},
		"provider-missing": {nil, func(s *session) {
			s.write("main.tf", oneTally)
			s.record("init -plugin-dir=" + s.TempDir())
		}},
		"provider-not-started": {means(wording.ProviderNotStarted, wording.NoProviderSchema, wording.OverrideWarning), func(s *session) {
			s.write("main.tf", oneTally)
			s.write("broken/terraform-provider-tally", "#!/bin/sh\nexit 1\n")
			s.installation(fmt.Sprintf(`dev_overrides { "example.com/test/tally" = %q }`, s.path("broken")))
			s.recordBoth("plan", nil)
			s.write("terraform.tfstate", state("ours", 1, stored("managed", "tally_object")))
			s.record("validate", "show")
		}},
		"provider-crash": {means(wording.ProviderLost), func(s *session) {
			s.write("main.tf", oneTally)
			s.do("init")
			s.cloud.Order(s, "a", "panic")
			// A race decides in which of two ways the crash is reported.
			for range 20 {
				output, _ := s.command(apply).CombinedOutput()
				_, report, _ := strings.Cut(string(output), "\nError: ")
				if summary, _, _ := strings.Cut(report, "\n"); !strings.Contains(s.transcript.String(), summary) {
					s.keep(apply, "Error: "+report)
				}
			}
			if s.binary.Product == "opentofu" {
				s.env = append(s.env, "TF_LOG_PROVIDER=error", "TF_LOG_PATH="+s.path("log"))
				_ = s.command(apply).Run() // it crashes again
				log, err := os.ReadFile(s.path("log"))
				require.NoError(s, err)
				s.keep("cat $TF_LOG_PATH", string(log))
			}
		}},
		"two-interrupts": {means(wording.TwoInterrupts), func(s *session) {
			s.write("main.tf", oneTally)
			s.do("init")
			s.cloud.Order(s, "a", "wait")
			s.recordBoth(apply, func(p *os.Process, printed func(string)) {
				defer s.freezeProvider()()
				require.NoError(s, p.Signal(os.Interrupt))
				printed("Interrupt received")
				require.NoError(s, p.Signal(os.Interrupt))
				printed("Two interrupts")
			})
		}},
		"provisioner-fails": {nil, func(s *session) {
			s.write("main.tf", `resource "terraform_data" "a" {
				count = 3
				provisioner "local-exec" { command = ["exit 3", "kill $$", sensitive("exit 4")][count.index] }
			}`)
			output, _ := s.command(apply + " -json").Output() // it fails
			s.keep(apply+" -json", strings.Join(regexp.MustCompile(`.*(suppressed|"diagnostic").*`).FindAllString(string(output), -1), "\n"))
		}},
		"unknown-type": {means(wording.UnknownType), func(s *session) {
			s.write("main.tf", oneTally)
			s.do("init")
			for _, kind := range []string{"resource", "data", "ephemeral", "action"} {
				s.write("more.tf", kind+` "tally_nope" "b" {}`)
				s.record("validate")
			}
			s.write("more.tf", "")
			if s.binary.Product == "terraform" && s.binary.Version != "1.5.7" {
				s.write("a.tfquery.hcl", `list "tally_nope" "b" { provider = tally }`)
				s.record("query")
			}
			for _, mode := range []string{"managed", "data"} {
				s.write("terraform.tfstate", state("ours", 1, stored(mode, "tally_nope")))
				s.record("plan", "plan -destroy -refresh=false", "show -json")
			}
		}},
	}
}

// lock makes an empty state file, and locks it as the local backend does.
func (s *session) lock(name string) {
	s.write(name, "")
	file, err := os.OpenFile(s.path(name), os.O_RDWR, 0)
	require.NoError(s, err)
	s.Cleanup(func() { _ = file.Close() })
	require.NoError(s, unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}))
}

// freezeProvider waits until tally is creating "a", and keeps it from answering.
func (s *session) freezeProvider() (thaw func()) {
	pid := 0
	s.await(func() bool {
		for _, id := range s.cloud.IDs("a") {
			object, _ := os.ReadFile(string(s.cloud) + "/" + id)
			_, _ = fmt.Sscan(string(object), &pid)
		}
		return pid > 0
	})
	provider, err := os.FindProcess(pid)
	require.NoError(s, err)
	require.NoError(s, provider.Signal(unix.SIGSTOP))
	s.await(func() bool { // each thread stops in its own time
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pid))
		return !slices.ContainsFunc(threads, func(path string) bool {
			stat, _ := os.ReadFile(path)
			return !strings.Contains(string(stat), ") T ")
		})
	})
	return func() { _ = provider.Signal(unix.SIGCONT) }
}
