package supervise

import (
	"crypto/sha256"
	"encoding/hex"
	"math/rand/v2"
	"os/exec"
)

// mark is what all processes of one run inherit, and no other process has.
type mark [12]byte

// mark comes from the path, so that a later process knows it too.
func (l Log) mark() mark {
	sum := sha256.Sum256([]byte(l))
	return mark(sum[:])
}

func (m mark) environment() string { return "TFSAFE_RUN=" + hex.EncodeToString(m[:]) }

// start is cmd.Start for a program that is to carry the mark.
func (m mark) start(cmd *exec.Cmd) error {
	cmd.Env = append(cmd.Environ(), m.environment())
	if err := cmd.Start(); err != nil {
		return err
	}
	m.stamp(cmd.Process.Pid)
	return nil
}

// Start is cmd.Start for a short-lived program that holds no state, and so needs
// no orderly stop. On Linux, endChildren kills and reaps the processes that it
// has left. Call it after cmd.Wait.
func Start(cmd *exec.Cmd) (endChildren func(), err error) {
	var m mark
	for i := range m {
		m[i] = byte(rand.Uint32())
	}
	if err := m.start(cmd); err != nil {
		return nil, err
	}
	return func() { sweep(0, m) }, nil
}

// RunShort is cmd.Run by way of [Start].
func RunShort(cmd *exec.Cmd) error {
	endChildren, err := Start(cmd)
	if err != nil {
		return err
	}
	defer endChildren()
	return cmd.Wait()
}
