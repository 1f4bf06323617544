// Package patch reads unified diffs, and applies their hunks to text in memory.
package patch

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rollcall/rollcall/internal/sys/usage"
)

const maxBytes = 64 << 20

// Patch is the output of git diff, git format-patch or diff -u.
type Patch struct {
	// Path is the file as the user named it.
	Path string
	// SHA256 is the checksum of the changes. It doesn't depend on the line endings or on a mail header.
	SHA256 string
	Files  []*File
}

// File is the changes to one file.
type File = gitdiff.File

// HasExtension reports whether path is named like a patch.
func HasExtension(path string) bool {
	extension := strings.ToLower(filepath.Ext(path))
	return extension == ".diff" || extension == ".patch"
}

// Read reads a patch. All its errors are usage errors.
func Read(path string) (*Patch, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, usage.Errorf("%w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxBytes+1))
	if err != nil {
		return nil, usage.Errorf("%w", err)
	}
	if len(text) > maxBytes {
		return nil, usage.Errorf("%s: larger than the limit of 64 MiB for a patch", path)
	}
	p, err := Parse(path, text)
	if err == nil && len(p.Files) == 0 {
		return nil, usage.Errorf("%s changes no file: a patch is the output of git diff, git format-patch or diff -u, without colour", path)
	}
	return p, err
}

// Parse parses the text of a patch, which may change no file.
func Parse(path string, text []byte) (*Patch, error) {
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	if !bytes.HasSuffix(text, []byte("\n")) { // Where a file lacks its last newline, a patch says so in a line of its own.
		text = append(text, '\n')
	}
	files, _, err := gitdiff.Parse(bytes.NewReader(text))
	if err != nil {
		return nil, usage.Errorf("%s: %s", path, strings.TrimPrefix(err.Error(), "gitdiff: "))
	}
	restoreOldNames(files, text)
	sum := sha256.New()
	for _, file := range files {
		fmt.Fprintf(sum, "%q %q\n", file.OldName, file.NewName)
		for _, hunk := range file.TextFragments {
			fmt.Fprint(sum, hunk)
		}
	}
	return &Patch{Path: path, SHA256: fmt.Sprintf("%x", sum.Sum(nil)), Files: files}, nil
}

var fileHeader = regexp.MustCompile(`(?m)^--- ([^\t\n]+)\t.*\n\+\+\+ ([^\t\n]+)\t`)

// restoreOldNames gives both names to the files of diff -u. The parser keeps only one, which may be that of a copy outside the source.
func restoreOldNames(files []*File, text []byte) {
	oldNames := map[string]string{}
	for _, header := range fileHeader.FindAllSubmatch(text, -1) {
		oldNames[string(header[2])] = string(header[1])
	}
	for _, file := range files {
		if file.OldName == file.NewName {
			file.OldName = cmp.Or(oldNames[file.NewName], file.OldName)
		}
	}
}
