package nodeimage

import (
	"archive/tar"
	"errors"
	"io"
	"os"
	"path"
	"strings"

	"github.com/rollcall/rollcall/internal/artifacts/imagefile"
)

// loader returns the dynamic loader out of the root filesystem's tar file, at the paths where executables look for
// it. conda-forge's servers use no library, but from 1.33 on they name a loader. Asking them is no option: their
// section tables are malformed, and debug/elf refuses them.
func loader(root string) ([]imagefile.File, error) {
	source, err := os.Open(root)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	for archive := tar.NewReader(source); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil, errors.New("the root filesystem has no dynamic loader")
		} else if err != nil {
			return nil, err
		}
		folder, base := path.Split(header.Name)
		if header.Typeflag == tar.TypeReg && strings.HasSuffix(folder, "-linux-gnu/") && strings.HasPrefix(base, "ld-linux-") {
			content, err := io.ReadAll(archive)
			return []imagefile.File{{Path: "lib/" + base, Executable: true, Text: string(content)}, {Path: "lib64", Link: "lib"}}, err
		}
	}
}
