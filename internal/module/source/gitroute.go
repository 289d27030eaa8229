package source

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fetch/download"
)

// tokenUser goes with a token that has no user. It is GitHub's, and most hosts take any.
const tokenUser = "x-access-token"

// route is one way to reach a repository. Its URL holds no login, since other
// users can read git's arguments.
type route struct {
	url string
	env map[string]string
	// header is the login that goes with each request, if one does.
	header *url.Userinfo
}

// routes lists the ways to try, in order.
//
// A login first goes as a header, because git prefers a netrc file to its helpers.
// Git would carry that header to any host that it is redirected to, so redirects
// are left to a later route, on which git asks a helper for each host's login.
func (f Fetcher) routes(a address) []route {
	u, err := url.Parse(a.location)
	if err != nil || !httpScheme.MatchString(a.location) {
		// Terraform reads git@host:path as a URL. To git the path is from the user's home.
		asWritten := route{url: remote(a), env: f.GitEnv()}
		if host, path, ok := strings.Cut(a.location, ":"); ok && strings.HasPrefix(host, "git@") {
			return []route{{url: "ssh://" + host + "/" + strings.TrimPrefix(path, "/"), env: asWritten.env}, asWritten}
		}
		return []route{asWritten}
	}

	all, site := f.logins(), &url.URL{Scheme: u.Scheme, Host: u.Host}
	password, hasPassword := u.User.Password()
	own, given := login{user: u.User.Username(), secret: password}, all.index(u)
	var usersHelpers []route
	switch {
	case u.User == nil:
	case hasPassword:
		all = all.with(own, site).with(own, u) // the whole site, for submodules
	case given < 0: // the user may be a token, or have a password that git knows
		config := f.gitConfig(all)
		config.set("credential."+prefixOf(site)+".username", own.user)
		usersHelpers, all = []route{{url: remote(a), env: config.env}}, all.with(own, site)
	case all[given].token:
		all[given].user, all[given].token = own.user, false
	}
	byHelper := route{url: remote(a), env: f.gitConfig(all).env}
	sent := all.index(u)
	if sent < 0 {
		return []route{byHelper}
	}
	config := f.gitConfig(all)
	config.addHeaders(all)
	return slices.Concat([]route{{remote(a), config.env, all[sent].forGit()}}, usersHelpers, []route{byHelper})
}

// movedTo returns the address that a repository's server redirects a login to. Git
// cannot follow a redirect that comes only after it has asked a helper.
func (f Fetcher) movedTo(ctx context.Context, a address, login *url.Userinfo) (address, error) {
	old, err := url.Parse(a.location)
	if err != nil {
		return a, err
	}
	refs := old.JoinPath("info", "refs")
	refs.User, refs.RawQuery = login, "service=git-upload-pack"
	_, final, err := f.downloader().Document(ctx, download.Request{URL: refs})
	if err != nil {
		return a, err
	}
	moved := url.URL{Scheme: final.Scheme, Host: final.Host, Path: strings.TrimSuffix(final.Path, "/info/refs")}
	if moved.Host == old.Host {
		moved.User = old.User
	}
	a.location = moved.String()
	return a, nil
}

func (l login) forGit() *url.Userinfo {
	if l.token {
		return url.UserPassword(tokenUser, l.secret)
	}
	return url.UserPassword(l.user, l.secret)
}

// remote returns the address without a login, and a path made absolute.
func remote(a address) string {
	if u, err := url.Parse(a.location); err == nil && httpScheme.MatchString(a.location) {
		u.User = nil
		return u.String()
	}
	if _, err := os.Stat(a.location); err == nil {
		if absolute, err := filepath.Abs(a.location); err == nil {
			return absolute
		}
	}
	return a.location
}

// GitEnv returns the variables with which git answers a server's demand for a login
// from Credentials.
func (f Fetcher) GitEnv() map[string]string { return f.gitConfig(f.logins()).env }

// gitConfig is settings for git in the form of variables, to follow those in Env.
type gitConfig struct {
	env   map[string]string
	count int
}

func (c *gitConfig) set(key, value string) {
	n := strconv.Itoa(c.count)
	c.count++
	c.env["GIT_CONFIG_KEY_"+n], c.env["GIT_CONFIG_VALUE_"+n], c.env["GIT_CONFIG_COUNT"] = key, value, strconv.Itoa(c.count)
}

// gitConfig gives each login a credential helper. Of those that match, the last counts.
func (f Fetcher) gitConfig(all logins) *gitConfig {
	c := &gitConfig{env: map[string]string{}}
	c.count, _ = strconv.Atoi(f.Env["GIT_CONFIG_COUNT"])
	for i, l := range slices.Backward(all) {
		section, variable := "credential."+l.prefix, fmt.Sprint("TFSAFE_GIT_LOGIN_", i)
		c.env[variable] = "password=" + l.secret
		if l.token {
			c.set(section+".username", tokenUser) // unless the URL names one
		} else {
			c.env[variable] += "\nusername=" + cmp.Or(l.user, tokenUser)
		}
		c.set(section+".helper", "") // drops the user's helpers, which would store or erase this login
		c.set(section+".helper", `!f() { test "$1" != get || printf '%s\n' "$`+variable+`"; }; f`)
	}
	return c
}

// addHeaders has git send each login unasked. Git passes over a header that matches
// less well than an earlier one, so only the longest prefix's is sent.
func (c *gitConfig) addHeaders(all logins) {
	for _, l := range all {
		c.set("http."+l.prefix+".extraHeader", "Authorization: Basic "+base64.StdEncoding.EncodeToString([]byte(l.forGit().Username()+":"+l.secret)))
		c.set("http."+l.prefix+".followRedirects", "false")
	}
}
