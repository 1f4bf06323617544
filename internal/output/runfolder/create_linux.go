package runfolder

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// create writes a file with O_TMPFILE and links it only once it is complete, so that kill -9 leaves no partial file.
// On a file system without O_TMPFILE, such as NFS, it writes an ordinary file.
func create(path string, content []byte) error {
	file, err := os.OpenFile(filepath.Dir(path), unix.O_TMPFILE|os.O_WRONLY, 0o644)
	if err != nil {
		return os.WriteFile(path, content, 0o644)
	}
	defer file.Close()
	if _, err := file.Write(content); err != nil {
		return err
	}
	err = unix.Linkat(unix.AT_FDCWD, fmt.Sprint("/proc/self/fd/", file.Fd()), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW)
	if err != nil {
		return os.WriteFile(path, content, 0o644)
	}
	return nil
}
