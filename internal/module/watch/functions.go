package watch

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfsafe/tfsafe/internal/terraform/hclfile"
)

type call = hclsyntax.FunctionCallExpr

var (
	// pure functions depend on their arguments alone. abspath also has the working directory.
	pure = strings.Fields(`
		abs abspath alltrue anytrue base64decode base64encode base64gunzip base64gzip base64sha256 base64sha512 basename
		can ceil chomp chunklist cidrcontains cidrhost cidrnetmask cidrsubnet cidrsubnets coalesce coalescelist compact
		concat contains convert csvdecode dirname distinct element endswith ephemeralasnull flatten floor format formatdate
		formatlist indent index issensitive join jsondecode jsonencode keys length log lookup lower matchkeys max md5 merge
		min nonsensitive one parseint pow range regex regexall replace reverse rsadecrypt sensitive setintersection
		setproduct setsubtract setunion sha1 sha256 sha512 signum slice sort split startswith strcontains strrev substr sum
		textdecodebase64 textencodebase64 timeadd timecmp title tobool tolist tomap tonumber toset tostring transpose trim
		trimprefix trimspace trimsuffix try upper urldecode urlencode uuidv5 values yamldecode yamlencode zipmap`)
	// typeConstructors are written like calls.
	typeConstructors = []string{"list", "map", "object", "optional", "set", "tuple"}
	// unknownInPlan are the functions that give a new result each time, and that a plan does not call.
	unknownInPlan = []string{"bcrypt", "timestamp", "uuid"}
	// fileReaders take a path as their first argument.
	fileReaders = []string{
		"file", "filebase64", "filebase64sha256", "filebase64sha512", "fileexists", "filemd5", "filesha1", "filesha256", "filesha512", "templatefile",
	}
	// pureInBuiltinProvider are those of the provider inside Terraform.
	pureInBuiltinProvider = []string{"decode_tfvars", "encode_expr", "encode_tfvars"}

	// refusals only improve the words, since a function that is on no list is refused too.
	refusals = map[string]string{
		"plantimestamp":  "changes with every plan",
		"fileset":        "lists files, which tfsafe does not watch",
		"templatestring": "can call any function",
	}
)

const noHome = "%s looks up the home directory, since HOME is not set"

func (r reader) readCall(c *call, in scope) error {
	name := strings.TrimPrefix(c.Name, "core::")
	switch {
	case slices.Contains(pure, name), slices.Contains(typeConstructors, name), r.isKnownProviderFunction(c.Name):
		return nil
	case slices.Contains(unknownInPlan, name):
		r.changing = c
		return nil
	case name == "pathexpand" && r.Home == "":
		return r.refuse(c.Range(), noHome, name)
	case name == "pathexpand":
		return nil
	case slices.Contains(fileReaders, name):
		return r.readFileCall(name, c, in)
	case refusals[name] != "":
		return r.refuse(c.Range(), "%s %s", name, refusals[name])
	}
	return r.refuse(c.Range(), "the function %s %s", c.Name, notListed)
}

// isKnownProviderFunction allows all of a plugin's functions, since their replies are compared.
// OpenTofu can have an alias between the provider's name and the function's.
func (r reader) isKnownProviderFunction(name string) bool {
	parts := strings.Split(name, "::")
	if len(parts) < 3 || parts[0] != "provider" {
		return false
	}
	return !r.isBuiltin(parts[1]) || slices.Contains(pureInBuiltinProvider, parts[len(parts)-1])
}

func (r reader) readFileCall(name string, c *call, in scope) error {
	path, sure := r.pathIn(c, in)
	if !sure {
		return r.refuse(c.Range(), "%s reads a path that tfsafe cannot work out before the plan", name)
	}
	if rest, fromHome := strings.CutPrefix(path, "~"); fromHome {
		if r.Home == "" {
			return r.refuse(c.Range(), noHome, name)
		}
		path = filepath.Join(r.Home, rest)
	}
	// Terraform cleans the path, and leaves it to the system to start from the working directory.
	path = filepath.Clean(path)
	if !filepath.IsAbs(path) {
		path = r.Root + string(filepath.Separator) + path
	}
	if _, err := look(path); err != nil {
		return r.refuse(c.Range(), "%s cannot be watched: %v", name, err)
	}
	r.files[path] = true
	if name == "templatefile" {
		return r.readTemplate(path, c.Range())
	}
	return nil
}

// pathIn evaluates a call's first argument. A null one reads nothing, and counts as the working directory.
func (r reader) pathIn(c *call, in scope) (path string, sure bool) {
	if len(c.Args) == 0 || c.ExpandFinal {
		return "", false
	}
	if inner, isCall := c.Args[0].(*call); isCall && strings.TrimPrefix(inner.Name, "core::") == "pathexpand" {
		return r.pathIn(inner, in) // The file functions expand a path in the same way.
	}
	for _, traversal := range c.Args[0].Variables() {
		if in.binds(traversal.RootName()) {
			return "", false
		}
	}
	return r.values.Text(c.Args[0])
}

func (r reader) readTemplate(path string, calledAt hcl.Range) error {
	if r.templates[path] {
		return nil
	}
	r.templates[path] = true
	// A template that is missing reads as an empty one, and its arrival changes the digest.
	var text bytes.Buffer
	if _, _, err := read(path, &text, hclfile.MaxSize); err != nil {
		return r.refuse(calledAt, "the template cannot be read: %v", err)
	}
	template, err := hclfile.ParseTemplate(text.Bytes(), path, hcl.InitialPos)
	if err != nil {
		// The parser's words can quote the template, which may hold a secret.
		return r.refuse(calledAt, "the template is not valid, or is too large to be read")
	}
	return r.readExpression(template, scope{template: true})
}
