package main

import (
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tfsafe/tfsafe/internal/fakeserver/stateserver"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func TestStateCommands(t *testing.T) {
	terraform := testenv.Terraform(t)
	server := stateserver.Start("a-token")
	t.Cleanup(server.Close)
	server.SetHolder("app", &stateserver.Lock{ID: "dead-run", Created: "2030-01-02T03:04:05Z"})
	testscript.Run(t, testscript.Params{Dir: "testdata/state", Cmds: commands, Setup: func(env *testscript.Env) error {
		address := server.URL + "/api/v4/projects/7/terraform/state/app"
		env.Setenv("PATH", filepath.Dir(terraform.Path)+string(filepath.ListSeparator)+env.Getenv("PATH"))
		env.Setenv("XDG_DATA_HOME", env.WorkDir)
		env.Setenv("TF_HTTP_ADDRESS", address)
		env.Setenv("TF_HTTP_LOCK_ADDRESS", address+"/lock")
		env.Setenv("TF_HTTP_UNLOCK_ADDRESS", address+"/lock")
		return nil
	}})
}
