package dirlink

import (
	"encoding/binary"
	"errors"
	"os"
	"unicode/utf16"

	"golang.org/x/sys/windows"
)

func orJunction(symlinkErr error, target, name string) error {
	if _, err := os.Lstat(name); err == nil { // Wine reports success, and makes nothing
		return symlinkErr
	}
	if info, err := os.Stat(target); err != nil || !info.IsDir() {
		return errors.Join(errors.ErrUnsupported, symlinkErr)
	}
	if err := os.Mkdir(name, 0o700); err != nil {
		return err
	}
	err := setMountPoint(name, target)
	if err == nil {
		_, err = os.Readlink(name)
	}
	if err != nil {
		return errors.Join(err, os.Remove(name))
	}
	return nil
}

func setMountPoint(dir, target string) error {
	name, err := windows.UTF16PtrFromString(dir)
	if err != nil {
		return err
	}
	handle, err := windows.CreateFile(name, windows.GENERIC_WRITE, 0, nil, windows.OPEN_EXISTING,
		windows.FILE_FLAG_OPEN_REPARSE_POINT|windows.FILE_FLAG_BACKUP_SEMANTICS, 0)
	if err != nil {
		return err
	}
	defer windows.CloseHandle(handle) //nolint:errcheck // nothing to do about it

	// A REPARSE_DATA_BUFFER: the tag, the length of the data, and then the offset and length of
	// the name to follow and of the name to show, which is empty. Each name ends in a zero.
	path := utf16.Encode([]rune(`\??\` + target))
	size := uint16(2 * len(path)) //nolint:gosec // the system refuses a path of that length
	buffer := binary.LittleEndian.AppendUint32(nil, windows.IO_REPARSE_TAG_MOUNT_POINT)
	for _, word := range append([]uint16{size + 12, 0, 0, size, size + 2, 0}, append(path, 0, 0)...) {
		buffer = binary.LittleEndian.AppendUint16(buffer, word)
	}
	return windows.DeviceIoControl(handle, windows.FSCTL_SET_REPARSE_POINT, &buffer[0], uint32(len(buffer)), nil, 0, new(uint32), nil) //nolint:gosec // as above
}
