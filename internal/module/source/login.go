package source

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/fetch/download"
)

// login is a credential for the URLs that start with prefix.
type login struct {
	prefix, user, secret string
	// token is set if the secret came without a user.
	token bool
}

// logins holds one login for each prefix, the longest first.
type logins []login

func (f Fetcher) logins() logins {
	var all logins
	for _, key := range slices.Sorted(maps.Keys(f.Credentials)) {
		l := login{secret: strings.TrimRight(f.Credentials[key], "\r\n"), token: true} // a Secret often ends in a newline
		if user, password, ok := strings.Cut(l.secret, ":"); ok {
			l = login{user: user, secret: password}
		}
		if !strings.Contains(key, "://") {
			key = "https://" + key
		}
		if u, err := url.Parse(key); err == nil && u.Host != "" { // no URL can match any other key
			all = all.with(l, u)
		}
	}
	return all
}

// with returns the logins, and l for all under u in place of any that was.
func (ls logins) with(l login, u *url.URL) logins {
	l.prefix = prefixOf(u)
	all := slices.Concat(logins{l}, ls)
	slices.SortStableFunc(all, func(a, b login) int { return cmp.Or(len(b.prefix)-len(a.prefix), cmp.Compare(a.prefix, b.prefix)) })
	return slices.CompactFunc(all, func(a, b login) bool { return a.prefix == b.prefix })
}

// index returns the position of the login for u, or -1.
func (ls logins) index(u *url.URL) int {
	return slices.IndexFunc(ls, func(l login) bool { return strings.HasPrefix(prefixOf(u), l.prefix) })
}

// prefixOf spells u in one way, and ends it in a slash so that only whole names match.
func prefixOf(u *url.URL) string {
	host := strings.TrimSuffix(strings.ToLower(u.Host), map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
	return u.Scheme + "://" + host + strings.TrimRight(u.EscapedPath(), "/") + "/"
}

// request logs in with the first of: the URL's own login, Credentials, the netrc file.
func (f Fetcher) request(ctx context.Context, location string) (download.Request, error) {
	u, err := url.Parse(location)
	if err != nil {
		return download.Request{}, fault.Invalid.Errorf("the source is not a valid URL: percent-encode its special characters")
	}
	request, all := download.Request{URL: u, OnRetry: f.onRetry(ctx)}, f.logins()
	switch i := all.index(u); {
	case u.User != nil:
	case i < 0:
		request.URL, err = download.WithNetrc(u, func(name string) string { return f.Env[name] })
	case all[i].token:
		request.Token = all[i].secret
	default:
		u.User = url.UserPassword(all[i].user, all[i].secret)
	}
	return request, err
}
