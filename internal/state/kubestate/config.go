package kubestate

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/state/backendhttp"
	"github.com/tfsafe/tfsafe/internal/state/location"
	"github.com/tfsafe/tfsafe/internal/sys/bounded"
	"github.com/tfsafe/tfsafe/internal/text"
)

const (
	serviceAccountDir = "/var/run/secrets/kubernetes.io/serviceaccount"
	maxKubeconfig     = 16 << 20
)

// Config is what the backend goes by.
type Config struct {
	Location *location.Location
	Env      map[string]string
	// Dir is where Terraform runs, and so where relative paths start.
	Dir string

	serviceAccountDir string
}

// access is the way to one cluster.
type access struct {
	backendhttp.Transport
	host, token, username, password string
	plugin                          *loginPlugin
}

// access starts from the pod's account or a kubeconfig, and lets the settings win,
// as the backend does.
func (c Config) access(ctx context.Context) (a access, err error) {
	setting := c.Location.Setting
	inCluster, _ := strconv.ParseBool(setting("in_cluster_config"))
	switch paths := c.kubeconfigPaths(); {
	case inCluster:
		a, err = c.serviceAccount()
	case len(paths) > 0:
		a, err = c.fromKubeconfigs(paths)
	case c.Env["KUBERNETES_SERVICE_HOST"] != "":
		a, _ = c.serviceAccount() // the settings may be enough
	}
	if err != nil {
		return a, err
	}
	for name, field := range map[string]*string{
		"host": &a.host, "token": &a.token, "username": &a.username, "password": &a.password, "proxy_url": &a.Proxy,
		"cluster_ca_certificate": &a.CA, "client_certificate": &a.Certificate, "client_key": &a.Key,
	} {
		*field = cmp.Or(setting(name), *field)
	}
	insecure, _ := strconv.ParseBool(setting("insecure"))
	a.Insecure, a.Env = a.Insecure || insecure, c.Env
	if a.host == "" {
		return a, fault.Invalid.Errorf("the kubernetes backend names no cluster: set config_path, or run in a pod")
	}
	if !strings.Contains(a.host, "://") {
		a.host = a.defaultScheme() + a.host
	}
	a.plugin = cmp.Or(c.pluginFromSettings(), a.plugin)
	if a.plugin != nil && a.token+a.username+a.Certificate == "" {
		err = c.logIn(ctx, &a)
	}
	return a, err
}

// defaultScheme is for a host that names none. Terraform uses TLS there only if a setting is about TLS.
func (a access) defaultScheme() string {
	if a.CA != "" || a.Certificate != "" || a.Insecure {
		return "https://"
	}
	return "http://"
}

// ErrLogin is for the logins that only Terraform can do.
var ErrLogin = fmt.Errorf("the cluster's login needs an auth-provider or impersonation, which tfsafe leaves to Terraform: %w", errors.ErrUnsupported)

func (c Config) serviceAccount() (access, error) {
	dir := cmp.Or(c.serviceAccountDir, serviceAccountDir)
	host, port := c.Env["KUBERNETES_SERVICE_HOST"], c.Env["KUBERNETES_SERVICE_PORT"]
	token, err := os.ReadFile(filepath.Join(dir, "token"))
	if err != nil || host == "" || port == "" {
		return access{}, fault.Invalid.Errorf("in_cluster_config is set, but this is no pod with a service account: set config_path instead")
	}
	ca, _ := os.ReadFile(filepath.Join(dir, "ca.crt")) // without it the system's roots apply
	return access{
		host: "https://" + net.JoinHostPort(host, port), token: strings.TrimSpace(string(token)), Transport: backendhttp.Transport{CA: string(ca)},
	}, nil
}

func (c Config) kubeconfigPaths() (paths []string) {
	list, listed := c.Location.Value("config_paths").([]any)
	switch path := c.Location.Setting("config_path"); {
	case path != "":
		paths = []string{path}
	case listed:
		for _, path := range list {
			paths = append(paths, fmt.Sprint(path))
		}
	default:
		paths = filepath.SplitList(c.Env["KUBE_CONFIG_PATHS"])
	}
	for i, path := range paths {
		if rest, ok := strings.CutPrefix(path, "~"); ok {
			path = filepath.Join(cmp.Or(c.Env["HOME"], c.Env["USERPROFILE"]), rest)
		}
		paths[i] = within(c.Dir, path)
	}
	return paths
}

func within(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// entry is a named context, cluster or user of a kubeconfig.
type entry struct {
	Name    string
	Context struct{ Cluster, User string }
	Cluster struct {
		Server     string
		CAFile     string `yaml:"certificate-authority"`
		CA         string `yaml:"certificate-authority-data"`
		Insecure   bool   `yaml:"insecure-skip-tls-verify"`
		ServerName string `yaml:"tls-server-name"`
		Proxy      string `yaml:"proxy-url"`
	}
	User struct {
		Token, Username, Password, As string
		TokenFile                     string `yaml:"tokenFile"`
		CertificateFile               string `yaml:"client-certificate"`
		Certificate                   string `yaml:"client-certificate-data"`
		KeyFile                       string `yaml:"client-key"`
		Key                           string `yaml:"client-key-data"`
		Exec                          *loginPlugin
		AuthProvider                  *struct{} `yaml:"auth-provider"`
	}

	dir string // of its file
}

type kubeconfig struct {
	CurrentContext            string `yaml:"current-context"`
	Contexts, Clusters, Users []entry
}

// mergeKubeconfigs keeps the files' order, as the first to define a name wins.
func mergeKubeconfigs(paths []string) (all kubeconfig, err error) {
	for _, path := range paths {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) && len(paths) > 1 {
			continue
		}
		text, err := text.ReadFile(path, maxKubeconfig)
		if err != nil {
			return all, fault.Invalid.Errorf("kubeconfig: %w", err)
		}
		var file kubeconfig
		if yaml.Unmarshal(text, &file) != nil { // whose error can quote a token
			return all, fault.Invalid.Errorf("%s is no kubeconfig: check it with kubectl config view", path)
		}
		for _, entries := range [][]entry{file.Clusters, file.Users} {
			for i := range entries {
				entries[i].dir = filepath.Dir(path)
			}
		}
		all.CurrentContext = cmp.Or(all.CurrentContext, file.CurrentContext)
		all.Contexts, all.Clusters = append(all.Contexts, file.Contexts...), append(all.Clusters, file.Clusters...)
		all.Users = append(all.Users, file.Users...)
	}
	return all, nil
}

func find(entries []entry, name string) entry {
	for _, e := range entries {
		if e.Name == name {
			return e
		}
	}
	return entry{}
}

// KubeconfigServer returns the server that the settings lead to, without logging in. It is empty if there is none.
func (c Config) KubeconfigServer() string {
	all, _ := mergeKubeconfigs(c.kubeconfigPaths()) // Terraform reports a file that cannot be read.
	setting := c.Location.Setting
	chosen := find(all.Contexts, cmp.Or(setting("config_context"), all.CurrentContext)).Context
	return cmp.Or(setting("host"), find(all.Clusters, cmp.Or(setting("config_context_cluster"), chosen.Cluster)).Cluster.Server)
}

func (c Config) fromKubeconfigs(paths []string) (access, error) {
	all, err := mergeKubeconfigs(paths)
	if err != nil {
		return access{}, err
	}
	setting := c.Location.Setting
	name := cmp.Or(setting("config_context"), all.CurrentContext)
	chosen := find(all.Contexts, name).Context
	cluster := find(all.Clusters, cmp.Or(setting("config_context_cluster"), chosen.Cluster))
	user := find(all.Users, cmp.Or(setting("config_context_auth_info"), chosen.User))
	if cluster.Cluster.Server == "" {
		return access{}, fault.Invalid.Errorf("the context %q of %s leads to no cluster: set config_context", name, strings.Join(paths, ", "))
	}
	if user.User.As != "" {
		return access{}, ErrLogin
	}
	// Terraform and kubectl keep a kubeconfig's login from a server without TLS, such as kubectl proxy.
	if !strings.HasPrefix(strings.ToLower(cluster.Cluster.Server), "https://") {
		return access{host: cluster.Cluster.Server, Transport: backendhttp.Transport{Proxy: cluster.Cluster.Proxy}}, nil
	}
	if user.User.AuthProvider != nil {
		return access{}, ErrLogin
	}
	if plugin := user.User.Exec; plugin != nil && filepath.Base(plugin.Command) != plugin.Command {
		plugin.Command = within(user.dir, plugin.Command)
	}

	var problems []error
	content := func(encoded, dir, file string) string {
		data, err := base64.StdEncoding.DecodeString(encoded)
		if encoded == "" && file != "" {
			data, err = bounded.ReadFile(within(dir, file), maxKubeconfig)
		}
		problems = append(problems, err)
		return string(data)
	}
	a := access{
		host: cluster.Cluster.Server, username: user.User.Username, password: user.User.Password, plugin: user.User.Exec,
		token: cmp.Or(strings.TrimSpace(content("", user.dir, user.User.TokenFile)), user.User.Token),
		Transport: backendhttp.Transport{
			CA:          content(cluster.Cluster.CA, cluster.dir, cluster.Cluster.CAFile),
			Certificate: content(user.User.Certificate, user.dir, user.User.CertificateFile),
			Key:         content(user.User.Key, user.dir, user.User.KeyFile),
			Insecure:    cluster.Cluster.Insecure, ServerName: cluster.Cluster.ServerName, Proxy: cluster.Cluster.Proxy,
		},
	}
	if err := errors.Join(problems...); err != nil {
		return access{}, fault.Invalid.Errorf("the context %q of the kubeconfig: %w", name, err)
	}
	return a, nil
}
