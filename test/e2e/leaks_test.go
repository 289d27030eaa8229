package e2e_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/fakeserver/stateserver"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

// shapes are what a secret can look like. Each # becomes a random word that no
// encoding changes, so that finding the word finds the secret in any form.
var shapes = []string{
	"#", "#&<b>#", `#"\#'`, "#pa\u0308ss#", "#${x}%{y}#", "# two  words #", "#%41+/=?#", "#\t\u2028😀#",
	"-----BEGIN #-----\n#\n#\n-----END #-----\n", `{"k": "#", "v": ["#"]}`, "#" + strings.Repeat("-#", 300),
}

// planter makes secrets, and remembers the words in them.
type planter struct {
	*rand.Rand
	// words maps each to the input that it was planted in.
	words map[string]string
}

func (p planter) shaped(where, shape string) string {
	var secret strings.Builder
	for i, part := range strings.Split(shape, "#") {
		if i > 0 {
			word := fmt.Sprintf("Z%011x", p.Uint64()>>20)
			p.words[word] = where
			secret.WriteString(word)
		}
		secret.WriteString(part)
	}
	return secret.String()
}

func (p planter) secret(where string) string { return p.shaped(where, shapes[p.IntN(len(shapes))]) }

// leaky passes all that it is given to whatever is told to fail. FLAG is the sensitive flag.
const leaky = `
variable "fail" {}
variable "listed" {}
variable "passed" {}
variable "declared" { sensitive = FLAG }
variable "from_env" { sensitive = FLAG }
variable "from_file" { sensitive = FLAG }
variable "nested" { sensitive = FLAG }
module "child" {
  source = "./child"
  secret = var.passed
}
resource "random_password" "made" {
  length  = 24
  special = false
}
resource "tls_private_key" "made" { algorithm = "ED25519" }
locals {
  given = { a = var.listed, b = var.declared, c = var.from_env, d = var.from_file, e = jsonencode(var.nested), f = module.child.secret }
  made  = merge(local.given, { g = random_password.made.result, h = tls_private_key.made.private_key_pem })
  tell  = ["sh", "-c", "cat >&2; printf '\\n%s' \"$API\" \"$API_TOKEN\" \"$TF_VAR_from_env\" >&2; exit 1"]
}
data "external" "plan" {
  count   = var.fail == "data source" ? 1 : 0
  program = local.tell
  query   = local.given
}
data "external" "apply" {
  count   = var.fail == "late data source" ? 1 : 0
  program = local.tell
  query   = local.made
}
output "number" { value = var.fail == "function" ? tonumber(var.listed) : 0 }
output "wrapped" { value = jsonencode({ password = var.listed }) }
resource "terraform_data" "marked" {
  input = local.made
  provisioner "local-exec" {
    command     = var.fail == "marked command" ? "echo \"$ALL\"; false ${random_password.made.result}" : "true"
    environment = { ALL = jsonencode(local.made) }
  }
}
resource "terraform_data" "plain" {
  input = { listed = var.listed, fail = var.fail }
  provisioner "local-exec" {
    command     = "for i in 1 2 3 4 5; do printf '%s ' \"$ONE\" \"$API\" \"$API_TOKEN\"; done; test '${var.fail}' != command"
    environment = { ONE = jsonencode(var.listed) }
  }
  provisioner "local-exec" {
    when        = destroy
    command     = "echo \"$ONE\"; test '${self.input.fail}' != destroy"
    environment = { ONE = self.input.listed }
  }
}`

const leakyChild = `
variable "secret" { sensitive = FLAG }
output "secret" {
  value     = var.secret
  sensitive = FLAG
}`

// failures are the places at which a round fails, with the phase that each is in.
var failures = map[string]tfsafe.Phase{
	"source": tfsafe.PhaseModule, "backend": tfsafe.PhaseInit, "state": tfsafe.PhaseState, "provider": tfsafe.PhaseProviders,
	"function": tfsafe.PhasePlan, "data source": tfsafe.PhasePlan, "approver": tfsafe.PhaseApprove, "checkpoint": tfsafe.PhaseApply,
	"command": tfsafe.PhaseApply, "marked command": tfsafe.PhaseApply, "late data source": tfsafe.PhaseApply, "destroy": tfsafe.PhaseApply,
}

func TestNoPlantedSecretGetsOut(t *testing.T) {
	t.Parallel()
	testenv.Unix(t)
	testenv.Mirror(t)
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		for _, failure := range slices.Sorted(maps.Keys(failures)) {
			t.Run(failure, func(t *testing.T) { assert.Empty(t, leaksOf(t, binary, failure, true)) })
		}
	})
}

// The search would be worth nothing if it could not find the same values when nothing
// says that they are secret.
func TestValuesThatAreNoSecretsAreFound(t *testing.T) {
	t.Parallel()
	testenv.Unix(t)
	testenv.Mirror(t)
	leaks := leaksOf(t, testenv.Terraform(t), "late data source", false)
	for _, input := range []string{"listed", "declared", "from_env", "from_file", "nested", "passed", "environment"} {
		assert.Subset(t, leaks, []string{input + " in the error", input + " in the events", input + " in the log"})
	}
	assert.Subset(t, leaks, []string{"listed in the result", "listed in the output", "listed in the plan's text", "listed in the plan's JSON"})
}

// leaksOf plays one round, whose seed is the test's name, and returns "INPUT in PLACE"
// for each planted value that has got out.
func leaksOf(t *testing.T, binary testenv.Binary, failure string, secret bool) (leaks []string) {
	seed := fnv.New64()
	seed.Write([]byte(t.Name()))
	p := planter{rand.New(rand.NewPCG(seed.Sum64(), 0)), map[string]string{}}
	server, d := plantedDeployment(t, p, failure, secret)
	e := et.New(t, binary)
	var output strings.Builder
	d.Log, d.LogLevel, d.PlanJSON = &output, "trace", true

	arguments := watchArguments(t, e.Config.Dir)
	result, err := e.Deploy(t.Context(), d)
	if failure == "destroy" {
		require.NoError(t, err)
		public, _ := result.Outputs.Split()
		assert.Equal(t, []string{"number"}, public.Names())
		result, err = e.Destroy(t.Context(), d)
	}
	require.Error(t, err)
	events := e.Events()
	first := slices.IndexFunc(events, func(e tfsafe.Event) bool { return e.Err != nil })
	require.Equal(t, failures[failure], events[first].Phase, "%v", err)
	noteGenerated(t, p, server.State(et.StateName))

	failed, _ := errors.AsType[*exec.Error](err)
	plan := cmp.Or(result.Plan, &tfsafe.Plan{})
	for place, text := range map[string]string{
		"error": fmt.Sprintf("%v %+v %s", err, err, asJSON(t, failed)), "events": fmt.Sprintf("%+v", events), "log": e.Log(),
		"result": fmt.Sprintf("%+v %s", result, asJSON(t, result)), "deployment": fmt.Sprintf("%v %#v", d, d),
		"arguments": arguments(), "files": contentUnder(t, e.Config.Dir),
		"output": output.String(), "plan's text": plan.Text(), "plan's JSON": string(plan.JSON),
	} {
		for word, input := range p.words {
			if strings.Contains(text, word) {
				leaks = append(leaks, input+" in the "+place)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(leaks)))
}

func plantedDeployment(t *testing.T, p planter, failure string, secret bool) (*stateserver.Server, tfsafe.Deployment) {
	flag := strings.NewReplacer("FLAG", fmt.Sprint(secret))
	files := map[string]string{
		"main.tf": flag.Replace(leaky), "child/main.tf": flag.Replace(leakyChild),
		"own.auto.tfvars.json": asJSON(t, map[string]string{"from_file": p.secret("from_file")}),
	}
	server, stateBackend := et.GitLab(t)
	token, listed := p.shaped("backend", "#&#"), p.secret("listed")
	server.SetToken(token)
	d := tfsafe.Deployment{
		ID: "leaky", Backend: stateBackend.With("password", token), Diff: true,
		Vars: map[string]any{
			"fail": failure, "listed": listed, "declared": p.secret("declared"), "passed": p.secret("passed"),
			"nested": map[string]any{"list": []string{p.secret("nested")}},
		},
		Env:         map[string]string{"TF_VAR_from_env": p.secret("from_env"), "API": p.secret("environment")},
		Credentials: map[string]string{"git.example.test": p.shaped("credentials", "#")},
		Providers:   map[string]map[string]any{"tls": {"proxy": map[string]any{"url": "http://127.0.0.1:1", "username": "u", "password": p.secret("provider")}}},
	}
	if secret {
		d.Secrets, d.Env["API_TOKEN"], d.Env["API"] = []string{listed}, d.Env["API"], ""
	}
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		http.Error(w, "wrong password: "+password+r.URL.RawQuery, http.StatusForbidden)
	}))
	t.Cleanup(echo.Close)
	withLogin := strings.Replace(echo.URL, "//", "//"+url.UserPassword("u", p.shaped("address", "#@/#")).String()+"@", 1)

	quoting := fmt.Errorf("no to %q", listed)
	switch failure {
	case "source":
		d.Source = "git::" + withLogin + "/module.git?access_token=" + p.shaped("query", "#")
	case "backend":
		d.Backend = backend.Config{Type: "http", Settings: map[string]any{"address": withLogin, "retry_max": 0}}
	case "state":
		server.SetState(et.StateName, fmt.Appendf(nil, `{"version": 4, "serial": 1, "lineage": "x", "outputs": {"tfsafe_owner": {"type": "string", "value": %s}}}`,
			asJSON(t, listed)))
	case "provider":
		files["more.tf"] = `resource "absent_thing" "a" {}`
	case "approver":
		d.Approve = func(context.Context, *tfsafe.Plan) error { return quoting }
	case "checkpoint":
		d.Checkpoint = func(context.Context, string) error { return quoting }
	}
	if d.Source == "" {
		d.Source = testenv.Dir(t, files)
	}
	return server, d
}

// noteGenerated adds the secrets that the apply has made.
func noteGenerated(t *testing.T, p planter, document []byte) {
	state, err := statefile.Parse(document)
	require.NoError(t, err)
	for _, resource := range state.Resources {
		for _, instance := range resource.Instances {
			var made struct {
				Result string
				Key    string `json:"private_key_pem"`
			}
			if _ = json.Unmarshal(instance.Attributes, &made); resource.Type == "random_password" { // others have no such strings
				p.words[made.Result] = "generated password"
			} else if resource.Type == "tls_private_key" {
				p.words[strings.Split(made.Key, "\n")[1]] = "generated key"
			}
		}
	}
}

func asJSON[T any](t *testing.T, value T) string {
	data, err := json.Marshal(value)
	require.NoError(t, err)
	return string(data)
}

// contentUnder leaves out the copy of the user's own file of variables.
func contentUnder(t *testing.T, dir string) string {
	var all strings.Builder
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || entry.Name() == "own.auto.tfvars.json" {
			return err
		}
		data, err := os.ReadFile(path)
		all.Write(data)
		return err
	}))
	return all.String()
}

// watchArguments samples the arguments of the programs that run under dir, but for the
// module's own commands, until its result is called. It finds none without /proc.
func watchArguments(t *testing.T, dir string) (stop func() string) {
	ctx, cancel := context.WithCancel(t.Context())
	seen := make(chan string, 1)
	go func() {
		lines := map[string]bool{}
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			processes, _ := filepath.Glob("/proc/[0-9]*")
			for _, process := range processes {
				if cwd, _ := os.Readlink(process + "/cwd"); strings.HasPrefix(cwd, dir) {
					line, _ := os.ReadFile(process + "/cmdline")
					lines[string(line)] = !strings.Contains(string(line), "sh\x00-c\x00")
				}
			}
		}
		maps.DeleteFunc(lines, func(_ string, counts bool) bool { return !counts })
		seen <- strings.Join(slices.Collect(maps.Keys(lines)), "\n")
	}()
	return func() string {
		cancel()
		return <-seen
	}
}
