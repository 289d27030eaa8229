package location

import (
	"cmp"
	"slices"

	"github.com/tfsafe/tfsafe/backend"
)

// Capabilities returns what the settings imply. None of it has been seen.
func (l *Location) Capabilities() backend.Capabilities {
	locking := l.locking()
	if l.computed && locking.Support == backend.No {
		locking = inferred(backend.Unknown, "the backend block uses variables")
	}
	return backend.Capabilities{Workspaces: l.workspaces(), Locking: locking}
}

// LockEndsWithHolder reports whether a lock that is held proves a live holder.
func (l *Location) LockEndsWithHolder() bool { return l.Type == "local" || l.Type == "pg" }

// UnlockNeedsID reports whether the backend frees a lock only for a caller that names it.
func (l *Location) UnlockNeedsID() bool {
	_, known := kinds[l.Type]
	return known && l.Type != "http"
}

// Hosted reports whether the backend is a service with no default workspace of
// the usual kind, so that init must be told which one to use.
func (l *Location) Hosted() bool { return l.Type == "remote" || l.Type == "cloud" }

func inferred(support backend.Support, why string) backend.Capability {
	return backend.Capability{Support: support, Why: why}
}

func (l *Location) workspaces() backend.Capability {
	_, known := kinds[l.Type]
	only := l.Setting("workspaces.name")
	switch {
	case !known:
		return inferred(backend.Unknown, "this type of backend is not known")
	case l.Type == "http":
		return inferred(backend.No, "the http backend holds one state per address")
	case l.Hosted() && only != "" && (l.Type == "remote" || only != l.Workspace):
		return inferred(backend.No, "the settings name a single workspace")
	default:
		return inferred(backend.Yes, "the "+l.Type+" backend has workspaces")
	}
}

func (l *Location) locking() backend.Capability {
	switch l.Type {
	case "local", "pg", "kubernetes", "azurerm", "gcs", "cos", "oci", "remote", "cloud":
		return inferred(backend.Yes, "the "+l.Type+" backend always locks")
	case "http":
		return lockingIf(l.Setting("lock_address") != "", "lock_address")
	case "oss":
		return lockingIf(l.Setting("tablestore_table") != "", "tablestore_table")
	case "consul":
		if slices.Contains([]string{"false", "0"}, l.Setting("lock")) {
			return inferred(backend.No, "lock is false")
		}
		return inferred(backend.Yes, "the consul backend locks by default")
	case "s3":
		if l.Setting("dynamodb_table") != "" {
			return lockingIf(true, "dynamodb_table")
		}
		lockFile := slices.Contains([]string{"true", "1"}, l.Setting("use_lockfile"))
		if lockFile && cmp.Or(l.Setting("endpoint"), l.Setting("endpoints.s3"), l.env["AWS_ENDPOINT_URL"]) != "" {
			return inferred(backend.Unknown, "use_lockfile is set, but a store other than AWS may ignore the conditional writes that it needs")
		}
		return lockingIf(lockFile, "use_lockfile")
	default:
		return inferred(backend.Unknown, "this type of backend is not known")
	}
}

// WayToLock says how to give a lock to a backend that has none.
func (l *Location) WayToLock() string {
	return map[string]string{
		"http":   "set lock_address and unlock_address",
		"oss":    "set tablestore_table",
		"consul": "leave out lock",
		"s3":     "set use_lockfile (LockFile), which needs version 1.10, or dynamodb_table",
	}[l.Type]
}

func lockingIf(set bool, setting string) backend.Capability {
	if set {
		return inferred(backend.Yes, setting+" is set")
	}
	return inferred(backend.No, setting+" is not set")
}
