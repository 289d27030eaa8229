package gateway

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfsafe/tfsafe/internal/terraform/wire"
)

// key is equal for two calls that a provider would answer alike. It is a digest of
// secrets, and stays in memory.
type key string

// Fields that lead to a provider's settings and their schema, which protocols 5 and 6 share.
const (
	typesProvider     protowire.Number = 1
	validatedSettings protowire.Number = 1
	configureSettings protowire.Number = 2
)

// maxLoginFile is the size up to which a file is known by its content, and not by its time.
const maxLoginFile = 1 << 20

// loginFiles are read by providers without being named.
var loginFiles = []string{
	"~/.aws/config", "~/.aws/credentials", "~/.azure/azureProfile.json", "~/.config/gcloud/application_default_credentials.json",
	"~/.kube/config", "~/.docker/config.json", "~/.vault-token", "~/.netrc", "/var/run/secrets/kubernetes.io/serviceaccount/token",
}

// loginName matches the settings and variables that can name such a file. Others are left out,
// since they may name one that the provider writes, such as a log.
var loginName = regexp.MustCompile(`(?i)auth|cert|config|cred|identity|jwt|key|login|netrc|pass|profile|secret|token|(^|_)ca(_|$)`)

// surroundings are a provider's directory and environment.
type surroundings struct {
	dir string
	env []string
}

// path returns the file that a provider finds under that name.
func (s surroundings) path(name string) string {
	if rest, inHome := strings.CutPrefix(name, "~/"); inHome {
		return filepath.Join(s.home(), rest)
	}
	if filepath.IsAbs(name) {
		return name
	}
	return s.dir + "/" + name // Join would misread ".." after a link.
}

func (s surroundings) home() (home string) {
	for _, variable := range s.env {
		if value, isHome := strings.CutPrefix(variable, "HOME="); isHome {
			home = value
		}
	}
	return home
}

// keyOf covers, for a provider's own settings, the files that it may log in with. So a process
// that a pool has kept does not plan with a kubeconfig that has been rewritten since.
func (r *relay) keyOf(method string, request frame) key {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q %x\n", r.Provider, method, sha256.Sum256(request))
	if field, isOwn := map[string]protowire.Number{r.methods.validateProvider: validatedSettings, r.methods.configure: configureSettings}[method]; isOwn {
		names := slices.Concat(loginFiles, r.Schema.loginsIn(wire.Message(request).Get(field)))
		for _, variable := range r.surroundings.env {
			if name, value, _ := strings.Cut(variable, "="); loginName.MatchString(name) && !strings.HasPrefix(name, "TF_") {
				names = append(names, filepath.SplitList(value)...)
			}
		}
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			r.surroundings.describeFile(hash, name)
		}
	}
	return key(hex.EncodeToString(hash.Sum(nil)))
}

// loginsIn returns the known strings of those settings that loginName matches.
func (s Schema) loginsIn(settings wire.Message) (texts []string) {
	value, err := decode(settings, blockType(wire.Message(s.Types).Get(typesProvider).Get(schemaBlock)))
	if err != nil {
		return nil // the provider cannot read them either
	}
	isLogin := func(step cty.PathStep) bool {
		attribute, named := step.(cty.GetAttrStep)
		return named && loginName.MatchString(attribute.Name)
	}
	for steps, part := range cty.DeepValues(value) {
		if part.Type() == cty.String && part.IsKnown() && !part.IsNull() && slices.ContainsFunc(steps, isLogin) {
			texts = append(texts, part.AsString())
		}
	}
	return texts
}

// describeFile writes nothing for a text that names no ordinary file. A directory stands for the usual files in it.
func (s surroundings) describeFile(w io.Writer, name string) {
	info, err := os.Stat(s.path(name))
	if err == nil && info.IsDir() { // such as DOCKER_CONFIG
		for _, usual := range loginFiles {
			inside := filepath.Join(name, path.Base(usual))
			if info, err := os.Stat(s.path(inside)); err == nil && !info.IsDir() {
				s.describeFile(w, inside)
			}
		}
	}
	if err != nil || !info.Mode().IsRegular() {
		return
	}
	fmt.Fprintf(w, "%q %d\n", name, info.Size())
	if info.Size() > maxLoginFile {
		fmt.Fprintln(w, info.ModTime().UnixNano())
	} else if file, err := os.Open(s.path(name)); err == nil {
		defer file.Close()
		_, _ = io.CopyN(w, file, info.Size()) // the provider would get as far
	}
}
