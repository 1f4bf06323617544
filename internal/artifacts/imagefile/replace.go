package imagefile

import (
	"os"

	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/rollcall/rollcall/internal/sys/usage"
)

// CheckOut refuses the path for an archive if a file is there that is neither empty nor an image from WriteImage.
func CheckOut(path string) error {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() > 0 && !ours(path) {
		return usage.Errorf("--out: %s is in the way, and rollcall replaces only images that it wrote: move it, or name another file", path)
	}
	return nil
}

func ours(path string) bool {
	image, err := tarball.ImageFromPath(path, nil)
	if err != nil {
		return false
	}
	config, err := image.ConfigFile()
	return err == nil && config.Created.Equal(stamp)
}
