package kubestate

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/sys/supervise"
)

// loginPlugin is a program that prints a cluster's credentials, as a kubeconfig describes it.
type loginPlugin struct {
	APIVersion string `yaml:"apiVersion"`
	Command    string
	Args       []string
	Env        []variable
}

type variable struct{ Name, Value string }

// pluginFromSettings reads the backend's exec block. It returns nil if there is none.
func (c Config) pluginFromSettings() *loginPlugin {
	command := c.Location.Setting("exec.command")
	if command == "" {
		return nil
	}
	plugin := &loginPlugin{APIVersion: c.Location.Setting("exec.api_version"), Command: command}
	args, _ := c.Location.Value("exec.args").([]any)
	for _, arg := range args {
		plugin.Args = append(plugin.Args, fmt.Sprint(arg))
	}
	for name, value := range c.Location.Texts("exec.env") {
		plugin.Env = append(plugin.Env, variable{name, value})
	}
	return plugin
}

// pluginError matches [errors.ErrUnsupported] without saying so, as those words would mislead a reader.
type pluginError struct{ error }

func (f pluginError) Unwrap() []error { return []error{f.error, errors.ErrUnsupported} }

// logIn adds the plugin's credentials. A failure matches [errors.ErrUnsupported], since
// Terraform may succeed where this does not.
func (c Config) logIn(ctx context.Context, a *access) error {
	request, _ := json.Marshal(map[string]any{ // plain values only
		"apiVersion": a.plugin.APIVersion, "kind": "ExecCredential",
		"spec": map[string]any{"interactive": false, "cluster": map[string]any{"server": a.host, "certificate-authority-data": []byte(a.CA)}},
	})
	var printed bytes.Buffer
	cmd := exec.CommandContext(ctx, c.findProgram(a.plugin.Command), a.plugin.Args...)
	cmd.Dir = c.Dir
	cmd.Stdout = &printed
	cmd.WaitDelay = time.Second
	for name, value := range c.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	for _, v := range a.plugin.Env {
		cmd.Env = append(cmd.Env, v.Name+"="+v.Value)
	}
	cmd.Env = append(cmd.Env, "KUBERNETES_EXEC_INFO="+string(request))

	var reply struct {
		Status struct{ Token, ClientCertificateData, ClientKeyData string }
	}
	err := supervise.RunShort(cmd)
	if err == nil && json.Unmarshal(printed.Bytes(), &reply) != nil { // whose error can quote a token
		err = errors.New("it printed no credentials")
	}
	if err != nil {
		return fault.BackendUnreachable.Errorf("logging in to the cluster with %s: %w. Its messages are left out, as they can hold a token: "+
			"run it yourself to see them", a.plugin.Command, pluginError{err})
	}
	a.token = reply.Status.Token
	a.Certificate = reply.Status.ClientCertificateData
	a.Key = reply.Status.ClientKeyData
	return nil
}

// findProgram goes by Terraform's PATH, which may differ from this process's.
func (c Config) findProgram(name string) string {
	if filepath.Base(name) != name {
		return within(c.Dir, name)
	}
	for _, dir := range filepath.SplitList(c.Env["PATH"]) {
		if path, err := exec.LookPath(within(c.Dir, filepath.Join(dir, name))); err == nil {
			return path
		}
	}
	return name
}
