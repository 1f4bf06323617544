//go:build !linux

package runfolder

import "os"

func create(path string, content []byte) error { return os.WriteFile(path, content, 0o644) }
