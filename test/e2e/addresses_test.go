package e2e_test

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	osexec "os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/internal/fakeserver/testsite"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testgit"
)

// form is one way to write a module's address. Each module on the servers has one
// output, whose name is want. An empty want means that the address is refused.
type form struct{ source, version, want string }

// forms are written with the marks of [hosts].
var forms = []form{
	// Git, by transport.
	{"git::{https}/git/team/db.git", "", "main"},
	{"git::{http}/git/team/db.git//modules/a", "", "main_a"},
	{"git::{http}/dumb/team/db.git/.git?ref=v1", "", "v1"},
	{"git::{http}/moved/team/db.git", "", "main"},
	{"git::file://{repos}/team/db.git//modules/a?ref=v1", "", "v1_a"},
	{"git::{repos}/team/db.git", "", "main"},
	{"git://git.test/team/db.git", "", "main"},
	{"git::ssh://alice@git.test:2222/team/db.git//modules/a", "", "main_a"},
	{"git::ssh://git@keyed.test/team/db.git?sshkey={key}", "", "main"},
	{"git@git.test:team/db.git//modules/a?ref=v1", "", "v1_a"},
	{"git::git@git.test:team/db.git", "", "main"},
	{"github.com/team/db", "", "main"},
	{"github.com/team/db.git//modules/a?ref=v1", "", "v1_a"},
	{"github.com/team/db/modules/b/c", "", "main_c"},
	{"bitbucket.org/team/db//modules/a?ref=topic/x", "", "topic_a"},
	{"git::https://gitlab.com/team/group/outer.git//db", "", "main"},
	// Git, by ref and directory.
	{"git::{http}/git/team/db.git?ref=topic/x", "", "topic"},
	{"git::{http}/git/team/db.git?ref=origin/topic/x", "", "topic"},
	{"git::{http}/git/team/db.git?ref=refs/tags/v1", "", "v1"},
	{"git::{http}/git/team/db.git?ref=tags/v1", "", "v1"},
	{"git::{http}/git/team/db.git?ref=main~1", "", "v1"},
	{"git::{http}/git/team/db.git?ref={commit}", "", "v1"},
	{"git::{http}/git/team/db.git?ref={short}", "", "v1"},
	{"git::{http}/git/team/db.git?depth=1&ref=v1", "", "v1"},
	{"git::{http}/git/team/db.git//mod*/[ab]/c", "", "main_c"},
	{"git::{http}/git/team/db.git//modules/*", "", ""},
	{"git::{http}/git/team/db.git//../db", "", ""},
	{"git::{http}/git/team/db.git?ref=absent", "", ""},
	// Git, by login.
	{"git::http://url:p%40ss@{netrc}/url/git/team/db.git", "", "main"},
	{"git::http://url:p%40ss@{host}/url/moved/team/db.git", "", "main"},
	{"git::http://url:p%40ss@{host}/url/git/team/group/outer.git//db", "", "main"},
	{"git::http://helped@{host}/helped/git/team/db.git", "", "main"},
	{"git::{http}/helped/git/team/db.git", "", "main"},
	{"git::http://a-token@{host}/token/git/team/db.git", "", "main"},
	{"git::http://{netrc}/netrc/git/team/db.git", "", "main"},
	// Archives.
	{"{https}/files/db.zip", "", "archive"},
	{"{http}/files/db.tar.gz//top-*/a", "", "archive_a"},
	{"{http}/files/db.tgz//*/a?other=1", "", "archive_a"},
	{"{http}/files/db.tar.bz2", "", "archive"},
	{"{http}/files/db.tar.tbz2", "", "archive"},
	{"{http}/files/db.tar.xz", "", "archive"},
	{"{http}/files/db.txz", "", "archive"},
	{"{http}/files/db//top-1.0/a?archive=tar.gz", "", "archive_a"},
	{"https::{https}/files/db.zip", "", "archive"},
	{"HTTP://{host}/files/db.zip", "", "archive"},
	{"http://url:p%40ss@{netrc}/url/files/db.zip", "", "archive"},
	{"http://{netrc}/netrc/files/db.zip", "", "archive"},
	{"{http}/netrc/files/db.zip", "", ""},
	{"{http}/files/db.tgz?checksum=md5:{md5}", "", "archive"},
	{"{http}/files/db.tgz?checksum=sha1:{sha1}", "", "archive"},
	{"{http}/files/db.tgz?checksum=SHA256:{sha256}", "", "archive"},
	{"{http}/files/db.tgz?checksum=sha512:{sha512}", "", "archive"},
	{"{http}/files/db.tgz?checksum={sha1}", "", "archive"},
	{"{http}/files/db.tgz?checksum=file:{http}/files/gnu.sums", "", "archive"},
	{"{http}/files/db.tgz?checksum=file:{http}/files/bsd.sums", "", "archive"},
	{"{http}/files/db.tgz?checksum=file:{http}/files/bare.sums", "", "archive"},
	{"{http}/files/db.zip?checksum=md5:{md5}", "", ""},
	// URLs that point on.
	{"{http}/header?to={http}/files/db.tar.zst", "", "archive"},
	{"{http}/header?to={http}/files/db.tar", "", "archive"},
	{"{http}/header//a?to={http}/files/db.zip//top*", "", "archive_a"},
	{"{http}/header?to=git::{http}/git/team/db.git//modules/a%3Fref=v1", "", "v1_a"},
	{"{http}/header?to=http://{netrc}/netrc/files/db.zip", "", "archive"},
	{"http://{netrc}/netrc/meta?to={http}/header%3Fto={http}/files/db.zip", "", "archive"},
	{"{http}/header.zip?archive=false&to={http}/files/db.zip", "", "archive"},
	{"{http}/header?to=", "", ""},
	// Registries.
	{"{registry}/acme/db/any", "1.0.0", "archive"},
	{"{registry}/acme/db/any//top-1.0/a", "= 1.0.0", "archive_a"},
	{"{registry}/acme/db/any//a", "~> 1.0", "v1_a"},
	{"{registry}/acme/db/any", "2.0.0-rc1", "topic"},
	{"{registry}/acme/db/any", ">= 2.0.0-rc1, < 2.0.0-rc9", ""},
	{"{registry}/acme/db/any", ">= 2.0.0", "main"},
	{"{registry}/acme/absent/any", "1.0.0", ""},
	{"acme/db/any", "1.0.0", "archive"},
	{"gitlab.com/acme/db/any", "1.0.0", "archive"},
}

// hosts are loopback servers with modules, and the home of a user who can log in to them.
type hosts struct {
	marks     *strings.Replacer
	env       map[string]string
	cliConfig string
	client    *http.Client
}

// modulesNamed returns a package with modules in ".", "modules/a" and "modules/b/c".
func modulesNamed(name string) map[string]string {
	return map[string]string{"main.tf": output(name), "modules/a/main.tf": output(name + "_a"), "modules/b/c/main.tf": output(name + "_c")}
}

func output(name string) string { return fmt.Sprintf("output %q { value = 1 }\n", name) }

// makeRepositories returns their root, and the commit that team/db.git's tag v1 names.
func makeRepositories(t *testing.T) (root, commit string) {
	root = t.TempDir()
	db, outer := filepath.Join(root, "team/db.git"), filepath.Join(root, "team/group/outer.git")
	commit = testgit.Commit(t, db, modulesNamed("v1"))
	testgit.Run(t, db, "tag", "--annotate", "--message=Release", "v1")
	testgit.Run(t, db, "checkout", "-b", "topic/x")
	testgit.Commit(t, db, modulesNamed("topic"))
	testgit.Run(t, db, "checkout", "main")
	head := testgit.Commit(t, db, modulesNamed("main"))
	testgit.Run(t, db, "update-server-info")

	testgit.Commit(t, outer, map[string]string{".gitmodules": "[submodule \"db\"]\npath = db\nurl = ../../db.git\n"})
	testgit.Run(t, outer, "update-index", "--add", "--cacheinfo", "160000,"+head+",db")
	testgit.Run(t, outer, "commit", "--message=Add a submodule")
	return root, commit
}

func makeFiles(t *testing.T) map[string][]byte {
	entries := []testsite.Entry{
		{Name: "main.tf", Mode: 0o644, Content: []byte(output("archive"))},
		{Name: "top-1.0/a/main.tf", Mode: 0o644, Content: []byte(output("archive_a"))},
	}
	tgz := testsite.TarGz(entries...)
	bz2, xz := testenv.Recompress(t, tgz, "bzip2"), testenv.Recompress(t, tgz, "xz")
	return map[string][]byte{
		"db.zip": testsite.Zip(entries...), "db": tgz, "db.tgz": tgz, "db.tar.gz": tgz,
		"db.tar.bz2": bz2, "db.tar.tbz2": bz2, "db.tar.xz": xz, "db.txz": xz,
		"db.tar": testenv.Recompress(t, tgz, "cat"), "db.tar.zst": testenv.Recompress(t, tgz, "zstd"),
		"gnu.sums":  fmt.Appendf(nil, "%x  other.tgz\n%x *db.tgz\n", sha256.Sum256(nil), sha256.Sum256(tgz)),
		"bsd.sums":  fmt.Appendf(nil, "MD5 (other.tgz) = %x\nMD5 (db.tgz) = %x\n", md5.Sum(nil), md5.Sum(tgz)),
		"bare.sums": fmt.Appendf(nil, "%x\n", sha512.Sum512(tgz)),
	}
}

// siteHandler serves all but the registry, also under a prefix for each kind of login.
func siteHandler(t *testing.T, repos string, files map[string][]byte) *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("/git/", http.StripPrefix("/git", testgit.Handler(t, repos)))
	mux.Handle("/dumb/", http.StripPrefix("/dumb", http.FileServer(http.Dir(repos))))
	mux.HandleFunc("/moved/", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, strings.Replace(r.RequestURI, "/moved/", "/git/", 1), http.StatusMovedPermanently)
	})
	mux.HandleFunc("/files/{name}", func(w http.ResponseWriter, r *http.Request) { _, _ = w.Write(files[r.PathValue("name")]) })
	header := func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("terraform-get") == "1" {
			w.Header().Set("X-Terraform-Get", r.FormValue("to"))
		}
	}
	mux.HandleFunc("/header", header)
	mux.HandleFunc("/header.zip", header)
	mux.HandleFunc("/meta", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `<html><head><meta name="terraform-get" content="%s"></head></html>`, r.FormValue("to"))
	})
	for prefix, login := range map[string][2]string{
		"/url": {"url", "p@ss"}, "/helped": {"helped", "secret"}, "/token": {"a-token", ""}, "/netrc": {"netrc", "secret"},
	} {
		mux.Handle(prefix+"/", testgit.Private(login[0], login[1], http.StripPrefix(prefix, mux)))
	}
	return mux
}

func addRegistry(mux *http.ServeMux, expand func(string) string) {
	locations := map[string]string{
		"1.0.0":     "../../../../../files/db?archive=tgz",
		"1.2.0":     "git::{http}/git/team/db.git//modules?ref=v1",
		"2.0.0-rc1": "github.com/team/db?ref=topic/x",
		"2.0.0":     "{http}/header?to=git::{http}/git/team/db.git",
	}
	mux.HandleFunc("/.well-known/terraform.json", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"modules.v1": "/m"}`)
	})
	mux.HandleFunc("/m/acme/db/any/{path...}", func(w http.ResponseWriter, r *http.Request) {
		location := locations[strings.TrimSuffix(r.PathValue("path"), "/download")]
		switch {
		case r.Header.Get("Authorization") != "Bearer registry-token":
			w.WriteHeader(http.StatusUnauthorized)
		case r.PathValue("path") == "versions":
			fmt.Fprint(w, `{"modules": [{"versions": [{"version": "1.0.0"}, {"version": "v1.2.0"}, {"version": "2.0.0-rc1"}, {"version": "2.0.0"}]}]}`)
		default:
			w.Header().Set("X-Terraform-Get", expand(location))
			w.WriteHeader(http.StatusNoContent)
		}
	})
}

// fakeSSH runs git's command on this machine. The host keyed.test needs the key.
const fakeSSH = `#!/bin/sh
case "$*" in *keyed.test*) [ "$1" = -i ] && grep -q private-key "$2" || exit 255 ;; esac
for command; do :; done
eval "set -- $command"
exec git upload-pack "{repos}$2"
`

func startHosts(t *testing.T) *hosts {
	h, files := &hosts{}, makeFiles(t)
	repos, commit := makeRepositories(t)
	mux := siteHandler(t, repos, files)
	addRegistry(mux, func(text string) string { return h.marks.Replace(text) })
	plain, secure, known := httptest.NewServer(mux), httptest.NewTLSServer(mux), httptest.NewServer(mux)
	outside := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("a request was meant for %s", r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	for _, server := range []*httptest.Server{plain, secure, known, outside} {
		t.Cleanup(server.Close)
	}
	tgz := files["db.tgz"]
	h.client, h.marks = secure.Client(), strings.NewReplacer(
		"{http}", plain.URL, "{host}", plain.Listener.Addr().String(), "{https}", secure.URL, "{registry}", secure.Listener.Addr().String(),
		// Git's netrc goes by the name alone, so this server needs a name of its own.
		"{netrc}", strings.Replace(known.Listener.Addr().String(), "127.0.0.1", "localhost", 1),
		"{repos}", repos, "{commit}", commit, "{short}", strings.ToUpper(commit[:9]),
		"{key}", url.QueryEscape(base64.StdEncoding.EncodeToString([]byte("private-key"))),
		"{md5}", fmt.Sprintf("%x", md5.Sum(tgz)), "{sha1}", fmt.Sprintf("%x", sha1.Sum(tgz)),
		"{sha256}", fmt.Sprintf("%X", sha256.Sum256(tgz)), "{sha512}", fmt.Sprintf("%x", sha512.Sum512(tgz)),
	)

	cliConfig := `credentials "{registry}" { token = "registry-token" }`
	for _, host := range []string{"registry.terraform.io", "registry.opentofu.org", "gitlab.com"} {
		cliConfig += fmt.Sprintf("\nhost %q { services = { \"modules.v1\" = \"{https}/m/\" } }\ncredentials %[1]q { token = \"registry-token\" }", host)
	}
	home := testenv.Dir(t, map[string]string{
		"cli.tfrc": h.marks.Replace(cliConfig),
		"ca.pem":   string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})),
		"ssh":      h.marks.Replace(fakeSSH),
		".netrc":   h.marks.Replace("machine localhost login netrc password secret\nmachine {netrc} login netrc password secret\n"),
		".gitconfig": h.marks.Replace(`
			[url "{http}/git/"]
				insteadOf = https://github.com/
				insteadOf = https://bitbucket.org/
				insteadOf = https://gitlab.com/
				insteadOf = git://git.test/
			[credential "{http}/helped"]
				helper = "!f() { echo username=helped; echo password=secret; }; f"`),
	})
	h.cliConfig, h.env = filepath.Join(home, "cli.tfrc"), map[string]string{
		"HOME": home, "PATH": os.Getenv("PATH"), "SSL_CERT_FILE": home + "/ca.pem", "GIT_SSL_CAINFO": home + "/ca.pem",
		"GIT_CONFIG_NOSYSTEM": "1", "GIT_SSH_COMMAND": home + "/ssh", "GIT_SSH_VARIANT": "ssh", "GIT_TERMINAL_PROMPT": "0",
	}
	for name, value := range map[string]string{"http_proxy": outside.URL, "https_proxy": outside.URL, "no_proxy": "127.0.0.1,localhost"} {
		h.env[name], h.env[strings.ToUpper(name)] = value, value
	}
	return h
}

// terraformGet has the binary fetch all forms at once, and returns the main.tf of each that it got.
func (h *hosts) terraformGet(t *testing.T, binary testenv.Binary, forms ...form) (got map[form]string, log []byte) {
	var calls strings.Builder
	for i, f := range forms {
		fmt.Fprintf(&calls, "module \"m%d\" {\n  source = %q\n", i, h.marks.Replace(f.source))
		if f.version != "" {
			fmt.Fprintf(&calls, "  version = %q\n", f.version)
		}
		calls.WriteString("}\n")
	}
	cmd := osexec.Command(binary.Path, "get", "-no-color")
	cmd.Dir = testenv.Dir(t, map[string]string{"main.tf": calls.String()})
	cmd.Env = []string{"CHECKPOINT_DISABLE=1", "TF_CLI_CONFIG_FILE=" + h.cliConfig}
	for name, value := range h.env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	log, _ = cmd.CombinedOutput() // the manifest tells what it got
	var manifest struct{ Modules []struct{ Key, Dir string } }
	if text, err := os.ReadFile(filepath.Join(cmd.Dir, ".terraform/modules/modules.json")); err == nil {
		require.NoError(t, json.Unmarshal(text, &manifest))
	}
	got = map[form]string{}
	for _, module := range manifest.Modules {
		var i int
		if _, err := fmt.Sscanf(module.Key, "m%d", &i); err == nil {
			text, _ := os.ReadFile(filepath.Join(cmd.Dir, module.Dir, "main.tf"))
			got[forms[i]] = string(text)
		}
	}
	return got, log
}

func TestAddressesMeanWhatTheyMeanToTerraformGet(t *testing.T) {
	t.Parallel()
	testenv.Unix(t)
	binaries := []testenv.Binary{testenv.Terraform(t), testenv.OpenTofu(t)}
	h := startHosts(t)
	for _, binary := range binaries {
		t.Run(binary.Product, func(t *testing.T) {
			t.Parallel()
			e := et.New(t, binary, func(c *tfsafe.Config) { c.Install.HTTPClient, c.Install.CLIConfig = h.client, h.cliConfig })
			forms := slices.DeleteFunc(slices.Clone(forms), func(f form) bool {
				return binary.Product == "opentofu" && strings.HasPrefix(f.source, "bitbucket.org/") // it would ask Bitbucket's API
			})
			taken, log := h.terraformGet(t, binary, slices.DeleteFunc(slices.Clone(forms), func(f form) bool { return f.want == "" })...)
			for i, f := range forms {
				d := tfsafe.Deployment{ID: fmt.Sprint(i), Source: h.marks.Replace(f.source), Version: f.version, Env: h.env}
				module, err := e.Describe(t.Context(), d)
				if f.want == "" {
					alone, _ := h.terraformGet(t, binary, f) // since one refusal can stop the rest
					assert.Empty(t, alone[f], "%v", f)
					assert.Error(t, err, "%v", f)
				} else if assert.NoError(t, err, "%v", f) {
					assert.Equal(t, output(f.want), taken[f], "%v", f)
					assert.Equal(t, []string{f.want}, slices.Collect(maps.Keys(module.Outputs)), "%v", f)
				}
			}
			if t.Failed() {
				t.Logf("%s", log)
			}
		})
	}
}
