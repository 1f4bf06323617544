package runfolder

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// create gives a new file its name only once it is whole, so that kill -9 in the middle leaves nothing. Some file
// systems, such as NFS, have no files without a name, and get an ordinary one.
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
