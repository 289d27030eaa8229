package workcopy

import (
	"bytes"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfsafe/tfsafe/internal/tfconfig"
)

var (
	localCall = regexp.MustCompile(`\bsource"?\s*[=:]\s*"(\.\.?[/\\][^"$]*)"`)
	// parentPath matches the constant start of a path that leads out of the module.
	parentPath = regexp.MustCompile(`(?:"|\$\{path\.(?:module|root|cwd)\}/)(?:\./)?((?:\.\./)+[^."$/][^"$\s]*)(\$?)`)
)

// reach lists what the module at place uses outside its directory: the local
// modules that it calls, and files that it names by a constant relative path.
func (l *lister) reach(dir, place string) error {
	if dir == "" || l.visited[place] {
		return nil
	}
	l.visited[place] = true
	config, err := l.configuration(place)
	if err != nil {
		return err
	}
	for _, match := range parentPath.FindAllSubmatch(config, -1) {
		relative := string(match[1])
		if interpolated := len(match[2]) > 0; interpolated {
			relative = path.Dir(relative + "x")
		}
		if to := path.Join(place, relative); path.Base(relative) != ".." && inWork(to) {
			if err := l.add(filepath.Join(dir, relative), to, nil); err != nil {
				return err
			}
		}
	}
	for _, match := range localCall.FindAllSubmatch(config, -1) {
		relative := strings.ReplaceAll(string(match[1]), `\`, "/")
		from, to := filepath.Join(dir, relative), path.Join(place, relative)
		if !inWork(to) {
			return fmt.Errorf("%s leads more than %d directories up: deploy a source that is nearer to it", relative, strings.Count(root, "/")-1)
		}
		if _, listed := l.entries[to]; !listed {
			if err := l.add(from, to, nil); err != nil {
				return err
			}
		}
		if err := l.reach(from, to); err != nil {
			return err
		}
	}
	return nil
}

func inWork(place string) bool { return strings.HasPrefix(place+"/", "work/_/") }

// configuration returns, without comments, those of a module's files that can
// hold a relative path.
func (l *lister) configuration(place string) ([]byte, error) {
	var config []byte
	for name, e := range l.entries {
		file, ok := strings.CutPrefix(name, place+"/")
		if !ok || strings.Contains(file, "/") || !tfconfig.IsConfig(file) || e.info.IsDir() {
			continue
		}
		data, err := e.read()
		if err != nil {
			return nil, err
		}
		if !bytes.Contains(data, []byte("./")) && !bytes.Contains(data, []byte(`.\`)) {
			continue
		}
		if !strings.HasSuffix(file, ".json") {
			tokens, _ := hclsyntax.LexConfig(data, file, hcl.InitialPos)
			for _, token := range tokens {
				if token.Type == hclsyntax.TokenComment {
					clear(data[token.Range.Start.Byte:token.Range.End.Byte])
				}
			}
		}
		config = append(append(config, data...), '\n')
	}
	return config, nil
}
