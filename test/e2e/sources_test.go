package e2e_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testgit"
)

// monorepo has a module in envs/app that reaches outside its directory.
func monorepo(text string) map[string]string {
	return map[string]string{
		"envs/app/main.tf": `
			# source = "../../../../../../../../.."
			module "shared" { source = "../../shared" }
			resource "terraform_data" "a" { triggers_replace = abspath(path.module) }
			output "text" { value = "${module.shared.text} ${file("${path.module}/../note.txt")}" }`,
		"envs/note.txt":  "note",
		"shared/main.tf": `output "text" { value = "` + text + `" }`,
		"broken/main.tf": "not reached {",
	}
}

func fromSource(source string) tfsafe.Deployment {
	return tfsafe.Deployment{ID: "test", Source: source, Backend: backend.Local("")}
}

func TestADirectoryIsFollowedAsItChanges(t *testing.T) {
	t.Parallel()
	e, repo := et.New(t, testenv.Terraform(t)), testenv.Dir(t, monorepo("one"))
	testenv.WriteFiles(t, repo, map[string]string{
		"envs/app/extra.tf": `resource "terraform_data" "extra" {
		  provisioner "local-exec" { command = "./make.sh" }
		}`,
		"envs/app/make.sh": "#!/bin/sh\necho made > made.txt\n",
	})
	d := fromSource(filepath.Join(repo, "envs", "app"))
	assert.Equal(t, "one note", et.Output[string](t, e.MustDeploy(t, d), "text"))

	testenv.WriteFiles(t, repo, monorepo("two"))
	require.NoError(t, os.Remove(filepath.Join(d.Source, "extra.tf")))
	d.Files = fstest.MapFS{"overlay.tf": {Data: []byte(`output "made" { value = file("made.txt") }`)}}
	result := e.MustDeploy(t, d)
	assert.Equal(t, []string{"delete terraform_data.extra"}, et.Actions(result.Plan.Changes))
	assert.Equal(t, "two note", et.Output[string](t, result, "text"))
	assert.Equal(t, "made\n", et.Output[string](t, result, "made"), "what runs made is kept")
}

func TestAModuleCutToNothingDestroysNothing(t *testing.T) {
	t.Parallel()
	e, d := et.New(t, testenv.Terraform(t)), et.Inline(oneResource)
	e.MustDeploy(t, d)
	d.Files = et.MainTF("")
	_, err := e.Deploy(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrInvalid, err)
	assert.ErrorContains(t, err, "holds no configuration")
}

// serveGit serves a repository to the user ci with the given password.
func serveGit(t *testing.T, repo, password string) (server *httptest.Server, fetches *atomic.Int32) {
	backend, fetches := testgit.Handler(t, repo), new(atomic.Int32)
	server = httptest.NewServer(testgit.Private("ci", password, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Git-Protocol") // so that only a fetch posts
		if r.Method == http.MethodPost {
			fetches.Add(1)
		}
		backend.ServeHTTP(w, r)
	})))
	t.Cleanup(server.Close)
	return server, fetches
}

func TestGitRefsAreFollowedAndFetchedOnce(t *testing.T) {
	t.Parallel()
	e, repo := et.New(t, testenv.Terraform(t)), t.TempDir()
	server, fetches := serveGit(t, repo, "git-password")
	first := testgit.Commit(t, repo, monorepo("one"))
	testgit.Run(t, repo, "tag", "--annotate", "--message=Release", "v1")
	source := "git::" + strings.Replace(server.URL, "://", "://ci:git-password@", 1) + "/.git//envs/app?ref="
	text := func(ref string) string { return et.Output[string](t, e.MustDeploy(t, fromSource(source+ref)), "text") }

	assert.Equal(t, "one note", text("main"))
	before := fetches.Load()
	assert.Equal(t, "one note", text("main"))
	assert.Equal(t, before, fetches.Load())

	testgit.Commit(t, repo, monorepo("two"))
	assert.Equal(t, "two note", text("main"))
	for _, ref := range []string{"v1", first, first[:10]} {
		assert.Equal(t, "one note", text(ref), ref)
	}
	assert.Zero(t, countPrivateFiles(t, e.Config.Dir, "git-password"))

	_, err := e.Deploy(t.Context(), fromSource(source+"absent"))
	et.RequireReason(t, tfsafe.ErrDownloadFailed, err)
	assert.NotContains(t, err.Error()+e.Log(), "git-password")
}

func TestChildrenFromGitAreFollowedAndKeptForDestroy(t *testing.T) {
	t.Parallel()
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		e, repo, log := et.New(t, binary), t.TempDir(), filepath.Join(t.TempDir(), "log")
		server, fetches := serveGit(t, repo, "git-password")
		child := func(text string) map[string]string {
			return map[string]string{"main.tf": `
				variable "required" {}
				resource "terraform_data" "a" {
				  provisioner "local-exec" {
				    when    = destroy
				    command = "printf ` + text + ` > '` + log + `'"
				  }
				}
				output "text" { value = "` + text + `" }`}
		}
		testgit.Commit(t, repo, child("one"))
		d := fromSource(testenv.Dir(t, map[string]string{"main.tf": `
			module "far" {
			  source   = "git::` + server.URL + `/.git?ref=main"
			  required = 1
			}
			output "text" { value = module.far.text }`}))
		_, err := e.Deploy(t.Context(), d)
		et.RequireReason(t, tfsafe.ErrDownloadFailed, err)
		d.Credentials = map[string]string{server.URL: "ci:git-password"}
		e.MustDeploy(t, d)
		before := fetches.Load()
		e.MustDeploy(t, d)
		assert.Equal(t, before, fetches.Load())

		testgit.Commit(t, repo, child("two"))
		assert.Equal(t, "two", et.Output[string](t, e.MustDeploy(t, d), "text"))
		testgit.Commit(t, repo, child("three"))
		assert.True(t, e.MustObserve(t, d).Plan.HasChanges())

		server.Close()
		require.NoError(t, os.RemoveAll(d.Source))
		e.Events()
		assert.False(t, e.MustDestroy(t, d).Exists)
		assert.Contains(t, e.Notices(), "last applied")
		assertFile(t, log, "two")
		assert.False(t, e.MustDestroy(t, d).Exists)
	})
}

func zipOf(t *testing.T, files map[string]string) []byte {
	var data bytes.Buffer
	writer := zip.NewWriter(&data)
	for name, content := range files {
		file, err := writer.Create(name)
		require.NoError(t, err)
		fmt.Fprint(file, content)
	}
	require.NoError(t, writer.Close())
	return data.Bytes()
}

func TestArchivesAndRegistries(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	mux := http.NewServeMux()
	mux.HandleFunc("/.well-known/terraform.json", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"modules.v1": "/m/"}`) })
	mux.HandleFunc("/m/acme/app/any/versions", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"modules": [{"versions": [{"version": "1.2.0"}, {"version": "1.10.0"}, {"version": "1.11.0-rc1"}, {"version": "2.0.0"}]}]}`)
	})
	mux.HandleFunc("/m/acme/app/any/{version}/download", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Terraform-Get", "/files/"+r.PathValue("version")+"//envs?archive=zip")
		w.WriteHeader(http.StatusNoContent)
	})
	mux.HandleFunc("/files/{version}", func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write(zipOf(t, monorepo(r.PathValue("version"))))
	})
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1); r.Header.Get("Authorization") != "Bearer registry-token" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		mux.ServeHTTP(w, r)
	}))
	defer server.Close()
	e := et.New(t, testenv.Terraform(t), func(c *tfsafe.Config) { c.Install.HTTPClient = server.Client() })
	host, file := strings.TrimPrefix(server.URL, "https://"), filepath.Join(t.TempDir(), "module.zip")
	require.NoError(t, os.WriteFile(file, zipOf(t, monorepo("file")), 0o600))
	deploy := func(source, version string) (tfsafe.Result, error) {
		d := fromSource(source)
		d.Version, d.Credentials = version, map[string]string{host: "registry-token"}
		return e.Deploy(t.Context(), d)
	}

	for _, c := range [][3]string{
		{file + "//envs/app", "", "file"},
		{server.URL + "/files/web//envs/app", "", "web"},
		{host + "/acme/app/any//app", "~> 1.0", "1.10.0"},
		{host + "/acme/app/any//app", "1.2.0", "1.2.0"},
	} {
		result, err := deploy(c[0], c[1])
		require.NoError(t, err)
		assert.Equal(t, c[2]+" note", et.Output[string](t, result, "text"))
	}
	before := requests.Load()
	_, err := deploy(host+"/acme/app/any//app", "1.2.0")
	require.NoError(t, err)
	assert.Equal(t, before, requests.Load(), "an exact version is not asked for again")

	for _, c := range [][3]string{
		{host + "/acme/app/any", "3.0.0", "no version"},
		{"acme/app/any", "", "give a version"},
		{file + "//../..", "", "leads out"},
		{file + "//absent", "", "no directory"},
		{server.URL + "/files/web?checksum=sha256:" + strings.Repeat("0", 64), "", "has the checksum"},
		{"s3::https://example.com/module.zip", "", "one-line module"},
	} {
		_, err := deploy(c[0], c[1])
		assert.ErrorContains(t, err, c[2])
	}
}

func TestProviderSettingsMergeAndStayText(t *testing.T) {
	t.Parallel()
	testenv.Mirror(t)
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		// Each data source asks the proxy that its provider is configured with.
		var users sync.Map
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			user, password, _ := (&http.Request{Header: http.Header{"Authorization": r.Header["Proxy-Authorization"]}}).BasicAuth()
			users.Store(user, password)
			w.WriteHeader(http.StatusForbidden)
		}))
		defer proxy.Close()
		settings := func(user string) map[string]any {
			return map[string]any{"proxy": map[string]any{"url": proxy.URL, "username": user, "password": `${file("x")}%{`}}
		}
		for name, blocks := range map[string]string{
			"": `provider "tls" { alias = "west" }`,
			"child": `terraform {
			  required_providers {
			    tls = { source = "hashicorp/tls", configuration_aliases = [tls.west] }
			  }
			}`,
		} {
			d := et.Inline(blocks + `
				data "tls_certificate" "a" { url = "https://127.0.0.1:1" }
				data "tls_certificate" "b" {
				  provider = tls.west
				  url      = "https://127.0.0.1:1"
				}`)
			d.ModuleName = name
			d.Providers = map[string]map[string]any{"tls": settings("default"), "tls.west": settings("west"), "unused": {"a": 1}}
			_, err := et.New(t, binary).Observe(t.Context(), d)
			require.ErrorContains(t, err, "Forbidden")
			for _, user := range []string{"default", "west"} {
				password, _ := users.LoadAndDelete(user)
				assert.Equal(t, `${file("x")}%{`, password, user)
			}
		}
	})
}

func TestAChildsOutputsKeepTheirSensitivity(t *testing.T) {
	t.Parallel()
	testenv.EachBinary(t, func(t *testing.T, binary testenv.Binary) {
		e, d := et.New(t, binary), et.Inline(`
			variable "optional" { default = "default" }
			resource "terraform_data" "a" { input = var.optional }
			output "plain" { value = { path = path.module, text = terraform_data.a.output } }
			output "deep" { value = { list = [{ pin = sensitive(terraform_data.a.id) }] } }
			output "declared" {
			  value     = 1
			  sensitive = true
			}`)
		d.ModuleName = "recipe"
		result := e.MustDeploy(t, d)
		assert.Equal(t, []string{"create module.recipe.terraform_data.a"}, et.Actions(result.Plan.Changes))
		public, sensitive := result.Outputs.Split()
		assert.Equal(t, []string{"plain"}, public.Names())
		assert.Equal(t, []string{"declared", "deep"}, sensitive.Names())
		assert.Equal(t, map[string]string{"path": ".terraform/modules/recipe", "text": "default"}, et.Output[map[string]string](t, result, "plain"))
		assert.False(t, e.MustDeploy(t, d).Plan.HasChanges())
		assert.False(t, e.MustDestroy(t, d).Exists)

		module, err := e.Describe(t.Context(), d)
		require.NoError(t, err)
		assert.Equal(t, map[string]tfsafe.Variable{"optional": {Default: `"default"`}}, module.Variables)
		assert.True(t, module.Outputs["declared"].Sensitive)
	})
}

func TestWithNoModuleAtAllOnlyAnEmptyStateIsDestroyed(t *testing.T) {
	t.Parallel()
	binary := testenv.Terraform(t)
	e := et.New(t, binary)
	d, _ := onGitLab(t)
	e.MustDeploy(t, d)
	d.Files, d.Source = nil, filepath.Join(t.TempDir(), "gone")
	_, err := et.New(t, binary).Destroy(t.Context(), d)
	assert.ErrorContains(t, err, "there is no directory")

	destroyed := e.MustDestroy(t, d)
	assert.Len(t, destroyed.Plan.Changes, 1)
	d.Receipt = destroyed.Receipt
	require.NoError(t, e.Purge(t.Context(), d))
	assert.False(t, e.MustDestroy(t, d).Exists)
}
