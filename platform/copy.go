package platform

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/tfsafe/tfsafe/internal/script/shell"
)

// cleanCopy is a script's text as a real shell is to get it.
type cleanCopy struct {
	text string
	// at is the argument that follows -c.
	at int
	// inline means that the text was an argument, and stays one.
	inline bool
	isBash bool
}

// placeCopy completes the plan's arguments. It returns the file that it wrote, if any.
// The kit is nil if the script needs none.
func (p *plan) placeCopy(k *kit) (file string, err error) {
	text := p.copy.text
	dir := ""
	if k != nil {
		dir = k.Dir
	}
	if p.reach.startsFaulty {
		text = k.relay(text)
	}
	if p.copy.inline {
		p.args[p.copy.at] = text
		return "", nil
	}
	file, err = writeCopy(dir, withSource(text, `"$0"`))
	quoted := shell.Quote(filepath.ToSlash(file))
	p.args[p.copy.at] = ". " + quoted
	if p.copy.isBash { // a script for bash can tell that it is sourced, and may then do nothing
		p.args[p.copy.at] = `eval "$(<` + quoted + `)"`
	}
	return file, err
}

// withSource keeps BASH_SOURCE from naming the copy, and adds no line. It then holds
// the given words.
func withSource(text, words string) string {
	if !strings.Contains(text, "BASH_SOURCE") {
		return text
	}
	name := "TFSAFE_SOURCE_" + rand.Text()
	assignment := shell.Quote(name + "=(" + words + ")")
	return fmt.Sprintf("case ${BASH_VERSION-} in ?*) eval %s;; esac; %s", assignment, shell.Rename(text, "BASH_SOURCE", name))
}

// writeCopy writes a script that is to be read once. Under bash, which reads all of it
// first, the copy empties itself: it may hold secrets, and a job can keep the kit alive
// until nobody is left to remove it.
func writeCopy(dir, text string) (string, error) {
	file, err := os.CreateTemp(dir, "tfsafe-*.sh")
	if err != nil {
		return "", err
	}
	quoted := shell.Quote(filepath.ToSlash(file.Name()))
	// BASH_VERSINFO is an array, so no other shell can have inherited it.
	_, err = fmt.Fprintf(file, "case ${BASH_VERSINFO-} in ?*) { command : >|%s; } 2>/dev/null || :;; esac; %s", quoted, text)
	if err := errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(file.Name())
		return "", err
	}
	return file.Name(), nil
}
