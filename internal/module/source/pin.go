package source

import (
	"strings"

	goversion "github.com/hashicorp/go-version"
)

// Pin returns the source and version that always lead to that [Module.Revision]. It returns them as they
// are, and false, if the source has no way to say that or the revision is not of its kind.
func Pin(source, version, revision string) (pinnedSource, pinnedVersion string, ok bool) {
	if version != "" {
		if _, err := goversion.NewSemver(revision); err != nil || commitID.MatchString(revision) {
			return source, version, false
		}
		return source, revision, true
	}
	// A URL that has pointed to git takes no ref, and a changed query could break its signature.
	a, err := parse(source)
	if err != nil || a.kind != git || !commitID.MatchString(revision) {
		return source, version, false
	}
	// A shallow clone cannot be relied on to have a commit that is given by its ID.
	bare, query, _ := strings.Cut(source, "?")
	return bare + "?" + strings.TrimPrefix(without(query, "ref", "depth")+"&ref="+revision, "&"), "", true
}
