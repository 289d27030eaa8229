package source

import (
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	tfaddr "github.com/hashicorp/terraform-registry-address"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/redact"
)

type kind int

const (
	local kind = iota
	git
	web
)

// address is a module source that is not a registry's.
type address struct {
	kind kind
	// location is a path, or a URL without Terraform's own parameters.
	location string
	subdir   string
	// bound is the part of a directory's path before "//", if it has one.
	bound   string
	options url.Values
}

var (
	forcedGetter = regexp.MustCompile(`^([a-z0-9]+)::(.*)`)
	httpScheme   = regexp.MustCompile(`^(?i)https?://`)
	scpStyle     = regexp.MustCompile(`^[\w.-]+@[\w.-]+:`)
	// The groups are the repository, less .git, and a directory in it. GitLab has
	// subgroups, so there only .git or a double slash ends the repository.
	shorthand       = regexp.MustCompile(`^((?:github\.com|bitbucket\.org)/[^/]+/[^/]+?)(?:\.git)?(?:/(.*))?$`)
	gitLabShorthand = regexp.MustCompile(`^(gitlab\.com/[^/]+/.+?)(?:\.git(?:/(.*))?|/)?$`)
	drivePath       = regexp.MustCompile(`^/[A-Za-z]:`)
)

// parse follows Terraform's syntax, but takes any plain path as local.
func parse(source string) (address, error) {
	getter, rest := "", source
	if match := forcedGetter.FindStringSubmatch(source); match != nil {
		getter, rest = match[1], match[2]
	}
	bare, query, _ := strings.Cut(rest, "?")
	location, subdir := splitSubdir(bare)
	isWeb := httpScheme.MatchString(location)
	if _, err := url.Parse(location); isWeb && err != nil {
		return address{}, fault.Invalid.Errorf("the source is not a valid URL: percent-encode its special characters")
	}
	match := shorthand.FindStringSubmatch(location)
	if match == nil {
		match = gitLabShorthand.FindStringSubmatch(location)
	}
	a, mayBeFile := address{kind: git, location: location, subdir: subdir}, getter == "" || getter == "file"
	switch {
	case match != nil && (getter == "" || getter == "git"):
		a.location, a.subdir = "https://"+match[1]+".git", path.Join(match[2], subdir)
	case getter == "git", getter == "" && (scpStyle.MatchString(location) || strings.HasPrefix(location, "git://")):
	case isWeb && (getter == "" || getter == "http" || getter == "https"):
		a.kind = web
		a.location = strings.TrimSuffix(location+"?"+without(query, "archive", "checksum"), "?")
	case mayBeFile && strings.HasPrefix(location, "file://"):
		a = localAddress(filePath(bare, runtime.GOOS))
	case mayBeFile && !strings.Contains(location, "://"):
		if !isFile(location) || isFile(rest) { // then a question mark is part of the name
			return localAddress(rest), nil
		}
		a = localAddress(bare)
	default:
		return a, fault.Invalid.Errorf("tfsafe cannot fetch %q itself: deploy a one-line module that calls it, "+
			"which Terraform then downloads", redact.URL(source))
	}

	var err error
	if a.options, err = url.ParseQuery(query); err != nil {
		return a, fault.Invalid.Errorf("the source %q has a malformed query: percent-encode its values", redact.URL(bare))
	}
	if a.kind == git && (strings.HasPrefix(a.location, "-") || strings.HasPrefix(a.options.Get("ref"), "-")) {
		return a, fault.Invalid.Errorf("neither a git address nor its ref can start with a dash")
	}
	return a, nil
}

func localAddress(name string) address {
	location, subdir := splitSubdir(name)
	if isFile(location) {
		return address{kind: local, location: location, subdir: subdir}
	}
	a := address{kind: local, location: filepath.Clean(name)}
	if subdir != "" {
		a.bound = location
	}
	return a
}

// filePath returns the path that a file URL names on a system.
func filePath(fileURL, goos string) string {
	name := strings.TrimPrefix(fileURL, "file://")
	if rest, ok := strings.CutPrefix(name, "localhost/"); ok {
		name = "/" + rest
	}
	if plain, err := url.PathUnescape(name); err == nil {
		name = plain
	}
	if goos == "windows" && drivePath.MatchString(name) {
		return name[1:]
	}
	return name
}

// splitSubdir splits at a double slash that is not part of a scheme.
func splitSubdir(source string) (location, subdir string) {
	start := 1
	if i := strings.Index(source, "://"); i >= 0 {
		start = i + len("://") + 1
	}
	if i := strings.Index(source[min(start, len(source)):], "//"); i >= 0 {
		return source[:start+i], source[start+i+2:]
	}
	return source, ""
}

// without drops parameters and leaves the rest to the letter, as a signed URL needs.
func without(query string, names ...string) string {
	var kept []string
next:
	for pair := range strings.SplitSeq(query, "&") {
		for _, name := range names {
			if strings.HasPrefix(pair, name+"=") {
				continue next
			}
		}
		kept = append(kept, pair)
	}
	return strings.Join(kept, "&")
}

// Identity returns source without what changes from one version of a module to
// the next: its ref, query and credentials. Spellings of one path become the same.
func Identity(source, version string) (string, error) {
	if version != "" {
		return source, nil
	}
	a, err := parse(source)
	if err != nil {
		return "", err
	}
	location, _, _ := strings.Cut(redact.URL(a.location), "?")
	if a.kind == local {
		if location, err = filepath.Abs(a.location); err != nil {
			return "", err
		}
		location = realPath(location)
	} else {
		location = strings.TrimSuffix(strings.TrimRight(location, "/"), ".git")
	}
	return strings.TrimSuffix(location+"/"+path.Clean("/"+a.subdir), "//"), nil
}

// IsArchive reports whether the source is an archive or a URL that points to another address.
// Such an address mostly changes with the module's version.
func IsArchive(source, version string) bool {
	a, err := parse(source)
	return version == "" && err == nil && (a.kind == web || a.kind == local && isFile(a.location))
}

// Name returns what a checkout or an unpacked archive of the source would be called.
func Name(source, version string) string {
	name := ""
	if registered, err := tfaddr.ParseModuleSource(source); err == nil && version != "" {
		name = registered.Package.Name
	} else if a, err := parse(source); err == nil {
		location, _, _ := strings.Cut(filepath.ToSlash(a.location), "?")
		name = packageSuffix.ReplaceAllString(path.Base(location), "")
	}
	if !plainName.MatchString(name) {
		return "module"
	}
	return name
}

var (
	packageSuffix = regexp.MustCompile(`^.*:|\.(git|zip|t[gx]z|tbz2|tzst|tar(\.\w+)?)$`)
	plainName     = regexp.MustCompile(`^\w[\w.+-]{0,100}$`)
)

// realPath follows links as far as the path exists.
func realPath(name string) string {
	if target, err := filepath.EvalSymlinks(name); err == nil {
		return target
	}
	if parent := filepath.Dir(name); parent != name {
		return filepath.Join(realPath(parent), filepath.Base(name))
	}
	return name
}
