package location

import (
	"cmp"
	"net/http"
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
		atState := strings.TrimRight(l.Setting(action+"_address"), "/") == strings.TrimRight(l.Setting("address"), "/")
		if atState && (strings.EqualFold(method, update) || strings.EqualFold(method, http.MethodDelete)) {
			return fault.Invalid.Errorf("%s_address is the state's own address, so a %s to it would erase the state: "+
				"give the lock's address, which on GitLab ends in /lock", action, method)
		}
	}
	return nil
}
