package workcopy

import (
	"bytes"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tfsafe/tfsafe/internal/terraform/hclfile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

var (
	localCall = regexp.MustCompile(`\bsource"?\s*[=:]\s*"(\.\.?[/\\][^"$]*)"`)
	// pathStart matches where a path may begin: after path.module or its like, or at
	// "../" anywhere in a text or command.
	pathStart = regexp.MustCompile(`\$\{(?:abspath\()?path\.(module|root|cwd)\)?\}/|["'\s=]((?:\./)?\.\./)`)
	parentOf  = regexp.MustCompile(`dirname\((?:abspath\()?path\.(module|root|cwd)\)`)
)

// directory is where a module is in the source, and where it goes in the copy.
type directory struct{ from, place string }

// reach lists what a module uses outside its directory: the local modules that it
// calls, and whatever its relative paths can lead to. Leaving something out is not
// always an error to Terraform: to fileset, it means that resources should go.
func (l *lister) reach(module, root directory) error {
	if l.visited[module.place] {
		return nil
	}
	l.visited[module.place] = true
	config, err := l.configuration(module.place)
	if err != nil {
		return err
	}
	if err := l.reachFiles(config, module, root); err != nil {
		return err
	}
	for _, match := range localCall.FindAllStringSubmatch(config, -1) {
		child, err := l.addChild(module, strings.ReplaceAll(match[1], `\`, "/"))
		if err == nil {
			err = l.reach(child, root)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *lister) addChild(module directory, relative string) (directory, error) {
	child := directory{filepath.Join(module.from, relative), path.Join(module.place, relative)}
	if !inWork(child.place) {
		return child, tooFarUp(relative)
	}
	// As in Terraform, a linked module's own ".." starts from where it really is.
	if target, err := filepath.EvalSymlinks(child.from); err == nil {
		child.from = target
	}
	return child, l.add(child.from, child.place, nil)
}

func (l *lister) reachFiles(config string, module, root directory) error {
	bases := map[string][]directory{"module": {module}, "root": {root}, "cwd": {root}, "": {root, module}}
	for _, at := range pathStart.FindAllStringSubmatchIndex(config, -1) {
		base, rest := "", config[max(at[4], 0):]
		if at[2] >= 0 {
			base, rest = config[at[2]:at[3]], config[at[1]:]
		}
		if err := l.addRelative(bases[base], candidates(rest, base != "")...); err != nil {
			return err
		}
	}
	for _, match := range parentOf.FindAllStringSubmatch(config, -1) {
		if err := l.addRelative(bases[match[1]], ".."); err != nil {
			return err
		}
	}
	return nil
}

// candidates returns what the path at the start of text may name. Where it goes on
// with a template or a pattern, that is the whole directory reached so far.
func candidates(text string, surelyPath bool) (paths []string) {
	for _, enders := range []string{"\"\n\\", "\"\n\\' \t;&|)"} { // a space may be in the name, or end it
		end := strings.IndexAny(text, enders+"$%*?[{") // there is always a last newline
		name, open := text[:end], !strings.Contains(enders, text[end:end+1])
		if open {
			name = path.Dir(name + "x")
		}
		if name = path.Clean(name); strings.HasPrefix(name+"/", "../") && (surelyPath || open || path.Base(name) != "..") {
			paths = append(paths, name)
		}
	}
	return paths
}

func (l *lister) addRelative(bases []directory, names ...string) error {
	for _, base := range bases {
		for _, name := range names {
			from, place := filepath.Join(base.from, name), path.Join(base.place, name)
			if _, err := os.Stat(from); err != nil || l.reached[place] || !l.inPackage(from) {
				continue
			}
			if l.reached[place] = true; !inWork(place) {
				return tooFarUp(name)
			}
			if err := l.add(from, place, nil); err != nil {
				return fmt.Errorf("following %s: %w", name, err)
			}
		}
	}
	return nil
}

func inWork(place string) bool { return strings.HasPrefix(place+"/", "work/_/") }

func tooFarUp(name string) error {
	return fmt.Errorf("%s leads more than %d directories up: deploy a source that is nearer to it", name, strings.Count(root, "/")-1)
}

// configuration returns a module's configuration and variable files, without comments.
func (l *lister) configuration(place string) (string, error) {
	var config strings.Builder
	for name, e := range l.entries {
		file, ok := strings.CutPrefix(name, place+"/")
		if !ok || strings.Contains(file, "/") || !tfconfig.IsConfig(file) && !tfconfig.IsAutoVars(file) || e.info.IsDir() {
			continue
		}
		data, err := e.read(hclfile.MaxSize)
		if err != nil {
			return "", fmt.Errorf("%s: %w", file, err)
		}
		if !localCall.Match(data) && !bytes.Contains(data, []byte("..")) && !bytes.Contains(data, []byte("dirname(")) {
			continue
		}
		if !strings.HasSuffix(file, ".json") {
			comments, err := hclfile.Comments(data)
			if err != nil {
				return "", fmt.Errorf("%s: %w", file, err)
			}
			for _, comment := range comments {
				clear(data[comment.Start.Byte:comment.End.Byte])
			}
		}
		if config.Len()+len(data) > hclfile.MaxTotalSize {
			return "", fmt.Errorf("the module of %s has more than %d MiB of configuration: split it", file, hclfile.MaxTotalSize>>20)
		}
		config.WriteString(string(data) + "\n")
	}
	return config.String(), nil
}
