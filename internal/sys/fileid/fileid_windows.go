package fileid

import (
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/windows"
)

// Of returns the ID of the file at path.
func Of(path string) (ID, error) {
	file, err := os.Open(path)
	if err != nil {
		return ID{}, err
	}
	defer file.Close()
	var info windows.ByHandleFileInformation
	if err := windows.GetFileInformationByHandle(windows.Handle(file.Fd()), &info); err != nil {
		return ID{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	index := uint64(info.FileIndexHigh)<<32 | uint64(info.FileIndexLow)
	return ID{Device: fmt.Sprint(info.VolumeSerialNumber), File: fmt.Sprintf("%d@%d", index, info.CreationTime.Nanoseconds())}, nil
}
