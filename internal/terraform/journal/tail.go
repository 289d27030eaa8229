package journal

import (
	"bytes"
	"io"
	"os"
)

// Tail follows the journal of an apply that is running. It is not safe for concurrent use.
type Tail struct {
	files  Files
	file   *os.File
	reader Reader
	// partial is the start of a line that Terraform is still writing.
	partial []byte
}

// Tail returns one that has read nothing yet.
func (f Files) Tail() *Tail { return &Tail{files: f} }

// Creating returns the addresses whose create has begun and not ended. Terraform
// writes that down before it calls the provider. whole is false if a line has been lost.
func (t *Tail) Creating() (addresses []string, whole bool) {
	if t.file == nil {
		t.file, _ = os.Open(t.files.Log().Stdout()) // without it there is nothing to read
	}
	added, _ := io.ReadAll(t.file)
	for rest := append(t.partial, added...); ; {
		line, after, ended := bytes.Cut(rest, []byte("\n"))
		if !ended {
			t.partial = line
			break
		}
		t.reader.Line(line)
		rest = after
	}
	for address, create := range t.reader.journal.Creates {
		if create.Outcome == Unknown {
			addresses = append(addresses, address)
		}
	}
	return addresses, !t.reader.damaged
}

// Done reports whether the address's create or update had succeeded by the last call of Creating. Only a create gives an id.
func (t *Tail) Done(address string) (id string, done bool) {
	create := t.reader.journal.Creates[address]
	return create.ID, create.ID != "" || t.reader.updated[address]
}

// Close lets go of the file.
func (t *Tail) Close() { _ = t.file.Close() }
