package inputs

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tfsafe/tfsafe/internal/plugin/scriptenv"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/text"
)

var (
	// assignment matches a setting in INI, YAML or JSON.
	assignment = regexp.MustCompile(`([\w.-]+)"?[ \t]*[:=][ \t]*(?:("(?:[^"\\]|\\.)*")|'([^']*)'|([^\s"',{}]+))`)
	server     = regexp.MustCompile(`https?://(?:[^/\s@"']*@)?([^/\s"']+)`)
)

// secretsInFile returns a file of credentials as a whole, and the values that its names mark.
func secretsInFile(saved string) []string {
	secrets := secretsInText(saved)
	if decoded := decodedText([]byte(saved)); string(decoded) != saved {
		secrets = append(secrets, secretsInText(string(decoded))...)
	}
	return secrets
}

// decodedText returns what a program reads in a file with a byte order mark, and any other file as it is.
func decodedText(content []byte) []byte {
	decoded, _ := text.Convert(content) // The parts that are not damaged still count.
	return decoded
}

func secretsInText(content string) []string {
	secrets := append(redact.InURL(content), strings.TrimSpace(content))
	for _, match := range assignment.FindAllStringSubmatch(content, -1) {
		if quoted, _ := strconv.Unquote(match[2]); redact.IsSecretName(match[1]) {
			secrets = append(secrets, quoted+match[3]+match[4])
		}
	}
	return redact.Likely(secrets...)
}

// serversIn returns the hosts that each file of credentials names, which outlast its secrets.
func serversIn(files map[string][]byte) map[string][]string {
	hosts := map[string][]string{}
	for name, content := range files {
		hosts[name] = []string{}
		for _, match := range server.FindAllSubmatch(decodedText(content), -1) {
			hosts[name] = append(hosts[name], string(match[1]))
		}
	}
	return hosts
}

// WriteCredentialFiles puts each into dir, and its path into the variable of that name. A CLI
// configuration that was given as bytes goes there too, for a Terraform that a script starts.
func (in *Inputs) WriteCredentialFiles(dir string) (err error) {
	for i, name := range slices.Sorted(maps.Keys(in.Given.CredentialFiles)) {
		in.Env[name] = filepath.Join(dir, strconv.Itoa(i))
		err = errors.Join(err, os.MkdirAll(dir, 0o700), os.WriteFile(in.Env[name], in.Given.CredentialFiles[name], 0o600))
	}
	if data := in.Config.Install.CLIConfigData; len(data) > 0 {
		path := filepath.Join(dir, "terraformrc")
		err = errors.Join(err, os.MkdirAll(dir, 0o700), os.WriteFile(path, data, 0o600), scriptenv.Carry(in.Env, in.Config.InheritEnv, path))
	}
	return err
}
