package location

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
)

// checkHTTP refuses a request for the lock that the server could not tell from a write or a
// deletion of the state. Even a plan would send it.
func (l *Location) checkHTTP() error {
	if l.Setting("lock_address") == "" || l.Setting("address") == "" { // which may come from a variable
		return nil
	}
	update := cmp.Or(l.Setting("update_method"), http.MethodPost)
	for _, action := range []string{"lock", "unlock"} {
		method := l.Setting(action + "_method")
		atState := resourceAt(l.Setting(action+"_address")) == resourceAt(l.Setting("address"))
		if atState && (strings.EqualFold(method, update) || strings.EqualFold(method, http.MethodDelete)) {
			return fault.Invalid.Errorf("%s_address is the state's own address, so a %s to it would erase the state: "+
				"give the lock's address, which on GitLab ends in /lock", action, method)
		}
	}
	return nil
}

// resourceAt returns the same text for the ways to write one address. It keeps the query,
// by which some servers tell the lock from the state.
func resourceAt(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return address
	}
	usualPort := ":80"
	if parsed.Scheme == "https" {
		usualPort = ":443"
	}
	host := strings.TrimSuffix(strings.ToLower(parsed.Host), usualPort)
	return host + strings.TrimRight(parsed.EscapedPath(), "/") + "?" + parsed.RawQuery
}
