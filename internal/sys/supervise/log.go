package supervise

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"
)

const pollInterval = 20 * time.Millisecond

// Log is the path, without extension, of a command's two output files.
//
// It also identifies the run: the program holds its standard output open for as
// long as it lives, and its children do not inherit that.
type Log string

// Stdout returns the path of the file that holds standard output.
func (l Log) Stdout() string { return string(l) + ".out" }

// Stderr returns the path of the file that holds standard error.
func (l Log) Stderr() string { return string(l) + ".err" }

// Remove deletes both files.
func (l Log) Remove() {
	_, _ = os.Remove(l.Stdout()), os.Remove(l.Stderr())
}

// Running reports whether the program that writes this log is alive, whichever
// process started it.
func (l Log) Running() bool { return inUse(l.Stdout()) }

// Wait waits for a program whose host has died, and then ends what it left.
func (l Log) Wait(ctx context.Context) error {
	if _, err := os.Stat(l.Stdout()); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for l.Running() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval):
		}
	}
	sweep(0, l.marker())
	return nil
}

// Lines calls onLine for each line of standard output written so far.
func (l Log) Lines(onLine func([]byte)) error {
	ended := make(chan struct{})
	close(ended)
	return follow(l.Stdout(), ended, onLine)
}

// marker is an environment entry that all of the run's processes inherit.
func (l Log) marker() string {
	sum := sha256.Sum256([]byte(l))
	return "TFSAFE_RUN=" + hex.EncodeToString(sum[:12])
}

func (l Log) create(size int64) (stdout, stderr *os.File, err error) {
	l.Remove()
	const flags = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	if stdout, err = os.OpenFile(l.Stdout(), flags, 0o600); err != nil {
		return nil, nil, err
	}
	if err = errors.Join(markInUse(stdout), reserve(stdout, size)); err == nil {
		stderr, err = os.OpenFile(l.Stderr(), flags, 0o600)
	}
	if err != nil {
		_ = stdout.Close()
		return nil, nil, err
	}
	return stdout, stderr, nil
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
