package install_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/fakeserver/releaseserver"
)

const namespaceVariable = "TFSAFE_TEST_NAMESPACE"

// withMounts runs the calling test again in a namespace of its own, where it may
// mount volumes that nobody else sees. It reports whether this is that run.
func withMounts(t *testing.T) bool {
	if os.Getenv(namespaceVariable) != "" {
		return true
	}
	t.Parallel()
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), self, "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), namespaceVariable+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil || bytes.Contains(output, []byte("--- SKIP")) {
		t.Skipf("this system gives no private mounts: %v\n%s", err, output)
	}
	require.NoError(t, err, "%s", output)
	return false
}

func mountVolume(t *testing.T, options string) string {
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, options); err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { assert.NoError(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return dir
}

func remount(t *testing.T, dir string, flags uintptr, options string) {
	require.NoError(t, syscall.Mount("", dir, "", syscall.MS_REMOUNT|flags, options))
}

func TestOutOfDisk(t *testing.T) {
	if !withMounts(t) {
		return
	}
	w, s := stocked(t), stubSpecimen()
	w.dir = mountVolume(t, "size=4k")
	i := w.installer()
	attempt := func() error {
		_, err := i.Binary(t.Context())
		if err == nil {
			_, err = i.Providers(t.Context(), prefers("1.0.0"))
		}
		return err
	}
	// The volume grows until the install fits, so that every write fails in turn.
	size, failures := 4096, 0
	for ; ; size += 4096 * (1 + failures%2*6) {
		remount(t, w.dir, 0, fmt.Sprint("size=", size))
		err := attempt()
		if err == nil {
			break
		}
		failures++
		requireFault(t, err, install.ErrNotReady, "no space left on device")
		require.ErrorIs(t, err, syscall.ENOSPC)
		if b, err := i.Check(t.Context()); err == nil {
			requireContent(t, b.Path, s.binary)
			require.Len(t, w.stored(), 2)
		} else {
			require.Empty(t, w.stored())
		}
	}
	require.Greater(t, failures, 50)

	// There is room for a repair only once the damaged copy has gone.
	remount(t, w.dir, 0, fmt.Sprint("size=", size+8192))
	path := w.provider(prefers("1.0.0")).Path
	writeFile(t, path, flip(stubProvider("1.0.0")), 0o755)
	require.NoError(t, attempt())
	requireContent(t, path, stubProvider("1.0.0"))
	assert.Contains(t, w.said(install.Fallback), "the disk is full")
}

func TestOutOfInodes(t *testing.T) {
	if !withMounts(t) {
		return
	}
	w := stocked(t)
	w.dir = mountVolume(t, "nr_inodes=1")
	inodes := 1
	for ; w.binaryError() != nil; inodes++ {
		_, err := w.installer().Check(t.Context())
		requireFault(t, err, install.ErrNotReady)
		require.Less(t, inodes, 40)
		remount(t, w.dir, 0, fmt.Sprint("nr_inodes=", inodes+1))
	}
	assert.Greater(t, inodes, 8)
	requireContent(t, w.binary().Path, stubBinary("Terraform", pin))
}

func TestAReadOnlyVolume(t *testing.T) {
	if !withMounts(t) {
		return
	}
	w := stocked(t)
	w.binary()
	w.provider(needs(""))
	volume := mountVolume(t, "")
	require.NoError(t, os.CopyFS(volume, os.DirFS(w.dir))) // as an image build does: no stamp survives
	remount(t, volume, syscall.MS_RDONLY, "")
	w.dir = volume
	w.offer("2.0.0")

	i := w.installer()
	hold := i.Hold()
	_, err := hold.Binary(t.Context())
	require.NoError(t, err)
	providers, err := hold.Providers(t.Context(), needs(""))
	require.NoError(t, err)
	hold.Release()
	assert.Equal(t, "1.0.0", providers[0].Version)
	assert.Contains(t, w.said(install.Fallback), "using the stored 1.0.0, not 2.0.0")

	read := bytesRead(t)
	for range 10 {
		_, err = i.Binary(t.Context())
		require.NoError(t, err)
		_, err = i.Providers(t.Context(), prefers("1.0.0"))
		require.NoError(t, err)
	}
	assert.Less(t, bytesRead(t)-read, 4096, "the warm path read files")

	requests := len(w.requests())
	requireFault(t, w.providerError(locked(t, "2.0.0")), install.ErrNotReady, "not installed", "read-only file system")
	w.cfg.Version = "1.5.7"
	requireFault(t, w.binaryError(), install.ErrNotReady, "not installed", "read-only file system")
	assert.Len(t, w.requests(), requests)

	remount(t, volume, 0, "")
	require.NoError(t, os.Truncate(providers[0].Path, 5000))
	premounted := writeFile(t, filepath.Join(volume, releaseserver.Executable("terraform")), stubBinary("Terraform", "1.5.7"), 0o755)
	remount(t, volume, syscall.MS_RDONLY, "")
	requireFault(t, w.providerError(prefers("1.0.0")), install.ErrCorruptProvider, providers[0].Path+" is cut short", "cannot write")
	assert.Equal(t, premounted, w.binary().Path)
	assert.Contains(t, w.said(install.Fallback), "where it is")
}

func bytesRead(t *testing.T) (n int) {
	text, err := os.ReadFile("/proc/self/io")
	if err == nil {
		_, err = fmt.Sscanf(string(text), "rchar: %d", &n)
	}
	if err != nil {
		t.Log("reads are not counted on this system:", err)
	}
	return n
}

func TestANoexecVolumeIsNamed(t *testing.T) {
	if !withMounts(t) {
		return
	}
	w := stocked(t)
	w.dir = mountVolume(t, "")
	remount(t, w.dir, syscall.MS_NOEXEC, "")
	requireFault(t, w.binaryError(), install.ErrCorruptBinary, "noexec")
}

func TestAnotherUser(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("only root can become another user")
	}
	w := newWorld(t)
	shared, err := os.MkdirTemp("", "shared")
	require.NoError(t, err)
	defer os.RemoveAll(shared)
	require.NoError(t, os.Chmod(shared, 0o755))
	w.dir = filepath.Join(shared, "a", "data")
	o := w.order(stubSpecimen())

	installer := o.command(t)
	installer.Path, installer.Args = "/bin/sh", []string{"sh", "-c", `umask 077 && exec "$0"`, installer.Path}
	require.NoError(t, installer.Run())

	requests, before := len(w.requests()), snapshot(w.dir)
	o.Offline, o.Request.Preferred = true, nil
	user := o.command(t)
	user.Path, user.Dir = writeFile(t, filepath.Join(shared, "test"), readFile(t, user.Path), 0o755), shared
	user.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	output, err := user.CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Contains(t, string(output), "ready")
	assert.Len(t, w.requests(), requests)
	assert.Equal(t, before, snapshot(w.dir))
}

func TestAnIdleInstallerHoldsNoDescriptor(t *testing.T) {
	w := stocked(t)
	hold := w.installer().Hold()
	open := func() (n int) {
		links, err := filepath.Glob("/proc/self/fd/*")
		require.NoError(t, err)
		for _, link := range links {
			if target, _ := os.Readlink(link); strings.HasPrefix(target, w.dir) {
				n++
			}
		}
		return n
	}
	for range 2 {
		_, err := hold.Binary(t.Context())
		require.NoError(t, err)
		_, err = hold.Providers(t.Context(), needs(""))
		require.NoError(t, err)
	}
	assert.Equal(t, 2, open())
	hold.Release()
	assert.Zero(t, open())
}
