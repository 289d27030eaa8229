package supervise

import (
	"bytes"
	"encoding/binary"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// markLimit is a resource limit that Linux has ignored since 2.4.25, and that here
// carries the mark. Unlike the environment and the session, it cannot be lost to
// "env -i" or setsid, and can still be read from a zombie. Nothing else tells an
// orphan's zombie from that of a child which the caller is about to wait for.
const markLimit = unix.RLIMIT_LOCKS

// limit is far above any real limit, and below "unlimited".
func (m mark) limit() uint64 { return binary.BigEndian.Uint64(m[:])>>2 | 1<<62 }

// stamp ignores errors, as from a lowered hard limit. The environment then still
// marks the living, as it does a child that was started before the stamp.
func (m mark) stamp(pid int) {
	var limit unix.Rlimit
	if unix.Prlimit(pid, markLimit, nil, &limit) == nil {
		limit.Cur = m.limit()
		_ = unix.Prlimit(pid, markLimit, &limit, nil)
	}
}

func (m mark) isOn(pid int) bool {
	var limit unix.Rlimit
	if unix.Prlimit(pid, markLimit, nil, &limit) == nil && limit.Cur == m.limit() {
		return true
	}
	environ, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return bytes.Contains(environ, []byte(m.environment()))
}
