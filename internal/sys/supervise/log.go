package supervise

import (
	"bufio"
	"errors"
	"io"
	"os"
	"time"
)

const pollInterval = 20 * time.Millisecond

// Log is the path, without extension, of a command's two output files and its note.
//
// It also identifies the run: the program holds its standard output open for as
// long as it lives, and its children do not inherit that.
type Log string

// Stdout returns the path of the file that holds standard output.
func (l Log) Stdout() string { return string(l) + ".out" }

// Stderr returns the path of the file that holds standard error.
func (l Log) Stderr() string { return string(l) + ".err" }

// Remove deletes the files.
func (l Log) Remove() {
	for _, path := range append(l.holds(), l.Stdout(), l.Stderr(), l.notePath()) {
		_ = os.Remove(path)
	}
}

// Running reports whether the program that writes this log is alive, whichever
// process started it.
func (l Log) Running() bool { return inUse(l.Stdout()) }

// Lines calls onLine for each line of standard output written so far.
func (l Log) Lines(onLine func([]byte)) error {
	ended := make(chan struct{})
	close(ended)
	return follow(l.Stdout(), ended, onLine)
}

// files are those that the host holds open during a run.
type files struct{ stdout, stderr, note *os.File }

func (l Log) create(room int64) (f files, err error) {
	l.Remove()
	create := func(path string) (file *os.File) {
		if err == nil {
			file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		}
		return file
	}
	f = files{note: create(l.notePath()), stdout: create(l.Stdout()), stderr: create(l.Stderr())}
	if err == nil {
		err = errors.Join(markInUse(f.note), markInUse(f.stdout), reserve(f.stdout, room))
	}
	if err != nil {
		f.close()
	}
	return f, err
}

// close removes the note last: the program must never seem to have lost its host.
func (f files) close() {
	_, _, _ = f.stdout.Close(), f.stderr.Close(), f.note.Close()
	if f.note != nil {
		_ = os.Remove(f.note.Name())
	}
}

// follow reads lines of any length from a growing file until ended is closed.
func follow(path string, ended <-chan struct{}, onLine func([]byte)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	reader := bufio.NewReader(file)
	var line []byte
	for last := false; ; {
		part, err := reader.ReadSlice('\n')
		line = append(line, part...)
		switch {
		case err == nil:
			onLine(line[:len(line)-1])
			line = line[:0]
		case errors.Is(err, bufio.ErrBufferFull):
		case !errors.Is(err, io.EOF):
			return err
		case last:
			if len(line) > 0 {
				onLine(line)
			}
			return nil
		default:
			select {
			case <-ended:
				last = true
			case <-time.After(pollInterval):
			}
		}
	}
}
