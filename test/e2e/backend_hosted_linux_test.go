package e2e_test

import (
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"testing"

	"github.com/hashicorp/terraform-exec/tfexec"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/hcpserver"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

const cloudBlock, remoteBlock = "cloud", `backend "remote"`

func hostedModule(server *hcpserver.Server, block, content string) string {
	return fmt.Sprintf("terraform {\n%s {\nhostname = %q\norganization = %q\n%s\n}\n}\n", block, server.Host, hcpserver.Organization, content) + oneResource
}

// onHosted returns a deployment whose module has its own block.
func onHosted(server *hcpserver.Server, block, content string) tfsafe.Deployment {
	return tfsafe.Deployment{
		ID: "test", Files: et.MainTF(hostedModule(server, block, content)),
		Env: map[string]string{"SSL_CERT_FILE": server.CertificateFile}, Credentials: map[string]string{server.Host: hcpserver.Token},
	}
}

func hostedSettings(server *hcpserver.Server, kind string, workspaces any) backend.Config {
	return backend.Config{Type: kind, Settings: map[string]any{
		"hostname": server.Host, "organization": hcpserver.Organization, "token": hcpserver.Token, "workspaces": workspaces,
	}}
}

// plainOnHosted runs Terraform itself, and returns what its last command printed.
func plainOnHosted(t *testing.T, binary testenv.Binary, server *hcpserver.Server, module string, env []string, commands ...[]string) (output []byte, err error) {
	dir := testenv.Dir(t, map[string]string{"main.tf": module, "cli.tfrc": fmt.Sprintf("credentials %q { token = %q }", server.Host, hcpserver.Token)})
	for _, args := range commands {
		cmd := exec.CommandContext(t.Context(), binary.Path, args...)
		cmd.Dir, cmd.Env = dir, append([]string{"TF_CLI_CONFIG_FILE=cli.tfrc", "CHECKPOINT_DISABLE=1", "TF_INPUT=0", "SSL_CERT_FILE=" + server.CertificateFile}, env...)
		output, err = cmd.CombinedOutput()
	}
	return output, err
}

func TestAHostedWorkspaceKeepsTheReceiptInAVariable(t *testing.T) {
	t.Parallel()
	binary := testenv.Terraform(t)
	server := hcpserver.Start(t)
	d := onHosted(server, cloudBlock, `workspaces { name = "prod" }`)
	server.With(func(data *hcpserver.Data) { data.RefuseVariables = true })
	_, err := et.New(t, binary).Deploy(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrInvalid, err)
	assert.ErrorContains(t, err, "read and write the workspace's variables")

	server.With(func(data *hcpserver.Data) { data.RefuseVariables = false })
	et.New(t, binary).MustDeploy(t, d)
	state := server.Get("prod").State
	server.With(func(data *hcpserver.Data) { data.Workspaces["prod"].State = nil })
	_, err = et.New(t, binary).Deploy(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrStateLost, err)

	server.With(func(data *hcpserver.Data) { data.Workspaces["prod"].State = state })
	e := et.New(t, binary)
	e.MustDestroy(t, d)
	require.NoError(t, e.Purge(t.Context(), d))
	assert.Empty(t, server.Get("prod").Variables)
}

func TestEachWayToNameAHostedWorkspace(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		block, content, workspace, stored string
		tags                              map[string]string
		project                           string
		// everyBinary is for the forms that products and versions treat differently.
		everyBinary bool
	}{
		"name":          {block: cloudBlock, content: `workspaces { name = "prod" }`, stored: "prod", everyBinary: true},
		"tags":          {block: cloudBlock, content: `workspaces { tags = ["app", "eu"] }`, workspace: "prod", stored: "prod", tags: map[string]string{"app": "", "eu": ""}},
		"tag values":    {block: cloudBlock, content: `workspaces { tags = { team = "db" } }`, workspace: "prod", stored: "prod", tags: map[string]string{"team": "db"}},
		"open":          {block: cloudBlock, workspace: "prod", stored: "prod"},
		"only project":  {block: cloudBlock, content: `workspaces { project = "shop" }`, workspace: "prod", stored: "prod", project: "shop"},
		"remote name":   {block: remoteBlock, content: `workspaces { name = "prod" }`, stored: "prod"},
		"remote prefix": {block: remoteBlock, content: `workspaces { prefix = "app-" }`, workspace: "prod", stored: "app-prod"},
	} {
		run := func(t *testing.T, binary testenv.Binary) {
			if (test.project != "" && binary.Version == "1.5.7") || (test.tags["team"] != "" && (binary.Version == "1.5.7" || binary.Version == "1.9.8" || binary.Features().OpenTofu)) {
				t.Skip("this version lacks the setting")
			}
			server := hcpserver.Start(t)
			server.Put("app-other", hcpserver.Workspace{Execution: "local", Tags: test.tags})
			e, d := et.New(t, binary), onHosted(server, test.block, test.content)
			d.Workspace = test.workspace

			assert.Equal(t, []string{"create terraform_data.a"}, et.Actions(e.MustObserve(t, d).Plan.Changes))
			_, err := e.Probe(t.Context(), d)
			require.NoError(t, err)
			assert.False(t, e.MustDestroy(t, d).Exists)
			require.Equal(t, []string{"app-other"}, server.Names(), "only a deploy creates the workspace")

			id := et.Output[string](t, e.MustDeploy(t, d), "id")
			created := server.Get(test.stored)
			assert.Contains(t, string(created.State), id)
			assert.Equal(t, "local", created.Execution)
			assert.Equal(t, test.project, created.Project)
			assert.Equal(t, fmt.Sprint(test.tags), fmt.Sprint(created.Tags))
			assert.False(t, created.Locked)
			assert.Nil(t, server.Get("app-other").State)

			var env []string
			if test.workspace != "" {
				env = []string{"TF_WORKSPACE=" + test.workspace}
			}
			output, err := plainOnHosted(t, binary, server, hostedModule(server, test.block, test.content), env, []string{"init"}, []string{"state", "pull"})
			require.NoError(t, err, "%s", output)
			assert.Contains(t, string(output), id, "plain Terraform means the same workspace")
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if test.everyBinary || testenv.IsLong() {
				testenv.EachBinary(t, run)
			} else {
				run(t, testenv.Terraform(t))
			}
		})
	}
}

func TestTheHostedBackendsKeepTheContract(t *testing.T) {
	t.Parallel()
	for kind, cases := range map[string]map[string]func(contract, *testing.T){
		"cloud":  {"life": contract.life, "owners": contract.owners, "move": contract.move, "looks": contract.looks},
		"remote": {"move": contract.move, "looks": contract.looks},
	} {
		for name, run := range cases {
			t.Run(kind+"/"+name, func(t *testing.T) {
				t.Parallel()
				onContractBinaries(t, func(t *testing.T, binary testenv.Binary) {
					server := hcpserver.Start(t)
					c := newContract(t, func(*testing.T, testenv.Binary) stateStore {
						config := hostedSettings(server, kind, map[string]any{"name": "prod"})
						return stateStore{
							config: config, renamed: config.With("hostname", server.OtherHost), wrongLogin: config.With("token", "wrong-token"),
							records: server.Names, lose: func() { server.Put("prod", hcpserver.Workspace{Execution: "local"}) },
							content:      func(record string) string { return string(server.Get(record).State) },
							edits:        []setting{{"workspaces", map[string]any{"name": "other"}}, {"organization", "other"}, {"hostname", server.OtherHost}},
							noWorkspaces: true, keepsDefault: true,
						}
					}, binary)
					c.d.Env["SSL_CERT_FILE"] = server.CertificateFile
					run(c, t)
				})
			})
		}
	}
}

func TestRemoteExecutionIsRefusedBeforeAnyUpload(t *testing.T) {
	t.Parallel()
	binary, server := testenv.Terraform(t), hcpserver.Start(t)
	runRequests := func() (count int) {
		server.With(func(d *hcpserver.Data) { count = d.RunRequests })
		return count
	}
	const named = `workspaces { name = "prod" }`
	for block, execution := range map[string]string{cloudBlock: "remote", remoteBlock: "agent"} {
		server.Put("prod", hcpserver.Workspace{Execution: execution})
		e, d := et.New(t, binary), onHosted(server, block, named)
		for _, call := range []func(context.Context, tfsafe.Deployment) (tfsafe.Result, error){e.Deploy, e.Observe} {
			_, err := call(t.Context(), d)
			et.RequireReason(t, tfsafe.ErrInvalid, err)
			assert.ErrorContains(t, err, "local execution")
		}
	}
	assert.Zero(t, runRequests())

	e, d := et.New(t, binary), onHosted(server, cloudBlock, named)
	d.Env["TF_FORCE_LOCAL_BACKEND"] = "1"
	e.MustDeploy(t, d)
	server.With(func(d *hcpserver.Data) { d.StateOnly = true })
	assert.False(t, e.MustObserve(t, onHosted(server, cloudBlock, named)).Plan.HasChanges(), "such a service runs nothing, whatever the workspace says")
	assert.Zero(t, runRequests())

	server.With(func(d *hcpserver.Data) { d.StateOnly = false })
	output, _ := plainOnHosted(t, binary, server, hostedModule(server, cloudBlock, named), nil, []string{"init"}, []string{"plan"})
	assert.NotZero(t, runRequests(), "the server would have noticed: %s", output)
}

func TestAHostedLockIsFreedWithTheIDThatIsReported(t *testing.T) {
	t.Parallel()
	for _, block := range []string{cloudBlock, remoteBlock} {
		t.Run(block, func(t *testing.T) {
			t.Parallel()
			onContractBinaries(t, func(t *testing.T, binary testenv.Binary) {
				ctx, server := t.Context(), hcpserver.Start(t)
				server.Put("prod", hcpserver.Workspace{Execution: "local", Locked: true})
				e, d := et.New(t, binary), onHosted(server, block, `workspaces { name = "prod" }`)
				_, err := e.Deploy(ctx, d)
				held := lockIn(t, err)
				assert.Equal(t, "acme/prod", held.ID)
				assert.Empty(t, held.Who, "Terraform's message describes the caller")
				assert.Equal(t, held.ID, lockIn(t, e.Unlock(ctx, d, "acme/other")).ID)
				require.NoError(t, e.Unlock(ctx, d, held.ID))

				// Terraform keeps the lock on purpose when the state is refused.
				server.With(func(d *hcpserver.Data) { d.RefuseStates = true })
				_, err = e.Deploy(ctx, d)
				require.Error(t, err)
				server.With(func(d *hcpserver.Data) { d.RefuseStates = false })
				_, err = e.Deploy(ctx, d)
				require.NoError(t, e.Unlock(ctx, d, lockIn(t, err).ID))
				assert.False(t, e.MustDeploy(t, d).Plan.HasChanges(), "the rescued state was stored")

				server.With(func(d *hcpserver.Data) { d.RefuseUnlock = true })
				_, err = e.Observe(ctx, d)
				left := lockIn(t, err)
				assert.True(t, left.Left)
				assert.Empty(t, left.ID, "the one in Terraform's message frees nothing")
			})
		})
	}
}

func TestAnOldTerraformFreesAHostedLockWhateverTheWorkspacesVersion(t *testing.T) {
	t.Parallel()
	server := hcpserver.Start(t)
	server.Put("prod", hcpserver.Workspace{Execution: "local", Locked: true})
	e := et.New(t, testenv.Find(t, "terraform", "1.5.7"))
	require.NoError(t, e.Unlock(t.Context(), onHosted(server, cloudBlock, `workspaces { name = "prod" }`), "acme/prod"))
	assert.False(t, server.Get("prod").Locked)
}

func TestAMoveRidesOutABusyService(t *testing.T) {
	t.Parallel()
	server := hcpserver.Start(t)
	e := et.New(t, testenv.Terraform(t))
	d := et.Inline(oneResource)
	d.Env = map[string]string{"SSL_CERT_FILE": server.CertificateFile}
	id := et.Output[string](t, e.MustDeploy(t, d), "id")
	server.With(func(d *hcpserver.Data) {
		d.UnlockAnswers = []int{http.StatusTooManyRequests, http.StatusBadRequest, http.StatusBadGateway}
	})
	_, err := e.Move(t.Context(), d, tfsafe.Destination{Backend: hostedSettings(server, "cloud", map[string]any{"name": "prod"})})
	require.NoError(t, err)
	assert.False(t, server.Get("prod").Locked)
	assert.Contains(t, string(server.Get("prod").State), id)
	server.With(func(d *hcpserver.Data) { assert.Empty(t, d.UnlockAnswers) })
}

func TestWrongHostedSettingsAreNamed(t *testing.T) {
	t.Parallel()
	e, server := et.New(t, testenv.Terraform(t)), hcpserver.Start(t)
	server.Put("untagged", hcpserver.Workspace{Execution: "local"})
	type settings = map[string]any
	named := hostedSettings(server, "cloud", []any{settings{"name": "prod"}})
	for want, test := range map[string]struct {
		config    backend.Config
		workspace string
		reason    error
	}{
		"set Workspace":         {hostedSettings(server, "cloud", settings{"tags": []string{"app"}}), "", tfsafe.ErrInvalid},
		"no default workspace":  {hostedSettings(server, "remote", settings{"prefix": "app-"}), "", tfsafe.ErrInvalid},
		"name or prefix":        {hostedSettings(server, "remote", settings{}), "", tfsafe.ErrInvalid},
		"with the tags":         {hostedSettings(server, "cloud", settings{"tags": []string{"app"}}), "untagged", tfsafe.ErrInvalid},
		"can only include":      {hostedSettings(server, "cloud", settings{"name": "a.b"}), "", tfsafe.ErrInvalid},
		"leave Workspace empty": {named, "other", tfsafe.ErrNoWorkspaces},
		"there is no token":     {named.With("token", ""), "", tfsafe.ErrInvalid},
		"no organization":       {named.With("organization", ""), "", tfsafe.ErrInvalid},
		"without https://":      {named.With("hostname", "https://"+server.Host), "", tfsafe.ErrInvalid},
		"401":                   {named.With("token", "wrong-token"), "", tfsafe.ErrBackendUnreachable},
		"check its name":        {named.With("organization", "other"), "", tfsafe.ErrBackendUnreachable},
	} {
		d := et.Inline(oneResource)
		d.Backend, d.Workspace, d.Env = test.config, test.workspace, map[string]string{"SSL_CERT_FILE": server.CertificateFile}
		_, err := e.Deploy(t.Context(), d)
		assert.ErrorContains(t, err, want)
		assert.Equal(t, tfsafe.Reason(test.reason), tfsafe.Reason(err), "%v", err)
	}
	assert.Equal(t, []string{"untagged"}, server.Names())
}

func TestWithTerraformReachesAnOpenWorkspace(t *testing.T) {
	t.Parallel()
	server := hcpserver.Start(t)
	e, d := et.New(t, testenv.Terraform(t)), onHosted(server, cloudBlock, fmt.Sprintf("token = %q", hcpserver.Token))
	d.Workspace, d.Credentials = "prod", nil
	e.MustDeploy(t, d)
	result, err := e.WithTerraform(t.Context(), d, func(tf *tfexec.Terraform, _ string) error { return tf.StateRm(t.Context(), "terraform_data.a") })
	require.NoError(t, err)
	assert.Empty(t, result.Resources)
}

func TestOpenTofuWithVariablesInTheCloudBlock(t *testing.T) {
	t.Parallel()
	server := hcpserver.Start(t)
	server.Put("prod", hcpserver.Workspace{Execution: "remote"})
	e, d := et.New(t, testenv.OpenTofu(t)), onHosted(server, cloudBlock, "")
	d.Files = et.MainTF(hostedModule(server, cloudBlock, "token = var.token\nworkspaces { name = var.name }") + "variable \"token\" {}\nvariable \"name\" {}")
	d.Workspace, d.Credentials, d.Vars = "prod", nil, map[string]any{"token": hcpserver.Token, "name": "prod"}
	_, err := e.Deploy(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrInvalid, err)
	assert.ErrorContains(t, err, "local execution")

	server.Put("prod", hcpserver.Workspace{Execution: "local"})
	id := et.Output[string](t, e.MustDeploy(t, d), "id")
	assert.Contains(t, string(server.Get("prod").State), id)
}
