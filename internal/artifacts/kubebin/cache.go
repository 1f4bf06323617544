package kubebin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/tempdir"
)

const (
	cacheVariable = "ROLLCALL_CACHE"
	manifestName  = "checksums.json"
	entrySuffix   = "-" + runtime.GOOS + "-" + runtime.GOARCH
)

var errCorrupt = errors.New("the cached copy is damaged")

// Cache is a folder with one entry per release and bundle of binaries. An entry is created atomically, and is verified
// against its checksums on every use. Reading needs neither a lock nor write permission.
type Cache struct{ Dir string }

// UserCache returns the cache in ROLLCALL_CACHE, or else in the user's cache folder. Its Dir is "" if neither is set.
func UserCache() Cache {
	if dir := os.Getenv(cacheVariable); dir != "" {
		if absolute, err := filepath.Abs(dir); err == nil {
			return Cache{absolute}
		}
	}
	if dir, err := os.UserCacheDir(); err == nil {
		return Cache{filepath.Join(dir, "rollcall")}
	}
	return Cache{}
}

type checksum struct {
	Name   string `json:"name"`
	SHA256 string `json:"sha256"`
}

func (c Cache) entry(b bundle, r Release) string {
	return filepath.Join(c.Dir, b.prefix+r.String()+entrySuffix)
}

// Releases lists the cached releases, oldest first.
func (c Cache) Releases() []Release {
	entries, _ := os.ReadDir(c.Dir) // A cache that can't be read holds nothing.
	var versions []string
	for _, entry := range entries {
		if rest, ok := strings.CutPrefix(entry.Name(), serverBundle.prefix); ok {
			versions = append(versions, strings.TrimSuffix(rest, entrySuffix))
		}
	}
	return slices.SortedFunc(slices.Values(exactReleases(versions)), Release.Compare)
}

// Verify checks the control plane binaries of a cached release against their checksums.
func (c Cache) Verify(r Release) error { return c.verify(serverBundle, r) }

func (c Cache) verify(b bundle, r Release) error {
	dir := c.entry(b, r)
	if _, err := os.Stat(dir); err != nil || c.Dir == "" {
		return os.ErrNotExist
	}
	var recorded []checksum
	text, err := os.ReadFile(filepath.Join(dir, manifestName))
	if err == nil {
		err = json.Unmarshal(text, &recorded)
	}
	if err != nil {
		return fmt.Errorf("%w: %s: %w", errCorrupt, manifestName, err)
	}
	actual, err := checksums(b, dir)
	if err != nil {
		return fmt.Errorf("%w: %w", errCorrupt, err)
	}
	for _, sum := range actual {
		if !slices.Contains(recorded, sum) {
			return fmt.Errorf("%w: %s doesn't match its checksum", errCorrupt, filepath.Join(dir, sum.Name))
		}
	}
	return nil
}

func checksums(b bundle, dir string) (sums []checksum, _ error) {
	for _, name := range b.names {
		path := filepath.Join(dir, name)
		if err := CheckExecutable(path); err != nil {
			return nil, err
		}
		sum, err := SHA256(path)
		if err != nil {
			return nil, err
		}
		sums = append(sums, checksum{name, sum})
	}
	return sums, nil
}

// writeChecksums records the checksums of a bundle's binaries in their folder.
func writeChecksums(b bundle, dir string) error {
	sums, err := checksums(b, dir)
	if err != nil {
		return err
	}
	text, _ := json.MarshalIndent(sums, "", "  ") // Strings can always be encoded.
	return os.WriteFile(filepath.Join(dir, manifestName), text, 0o644)
}

// Replace calls fill to write an entry's files into the folder staged, which then becomes the entry at path. work is a folder for
// temporary files. The caller must hold the entry's lock, as it does within Ensure.
func (c Cache) Replace(path string, fill func(work, staged string) error) error {
	work, err := tempdir.New(c.Dir)
	if err != nil {
		return err
	}
	defer work.Remove() //nolint:errcheck // rollcall clean removes what is left.
	staged := filepath.Join(work.Path, "entry")
	if err := os.Mkdir(staged, 0o755); err != nil {
		return err
	}
	if err := fill(work.Path, staged); err != nil {
		return err
	}
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	return os.Rename(staged, path)
}

// CheckWritable creates the cache's folder if necessary, and returns an error unless the user can write to it.
func (c Cache) CheckWritable() error {
	if c.Dir == "" {
		return fmt.Errorf("there is no cache folder, since HOME is not set: set %s", cacheVariable)
	}
	err := os.MkdirAll(c.Dir, 0o755)
	if err == nil {
		err = os.NewSyscallError(c.Dir, unix.Access(c.Dir, unix.W_OK))
	}
	if err != nil {
		return fmt.Errorf("can't write to the cache: %w; set %s to a folder that you can write to", err, cacheVariable)
	}
	return nil
}

// Ensure calls fill, with the lock of the entry at path, unless verify finds the entry intact. fill is given the error of
// verify. If another process has the lock, Ensure shows the entry's title on out and waits.
func (c Cache) Ensure(ctx context.Context, path, title string, out io.Writer, verify func() error, fill func(error) error) error {
	if c.Dir != "" && verify() == nil {
		return nil
	}
	if err := c.CheckWritable(); err != nil {
		return err
	}
	lock := flock.New(path+".lock", flock.SetPermissions(0o644))
	held, err := lock.TryLock()
	if err == nil && !held {
		task := progress.Begin(out, "Waiting for another rollcall that is getting %s", title)
		_, err = lock.TryLockContext(ctx, 100*time.Millisecond)
		task.End(err)
	}
	if err != nil {
		return fmt.Errorf("locking the cache: %w", err)
	}
	defer lock.Close()
	if err := verify(); err != nil { // Another run may have filled the entry while this run waited for the lock.
		return fill(err)
	}
	return nil
}

// CheckExecutable returns an error unless path is a regular file that the user may execute.
func CheckExecutable(path string) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s doesn't exist", path)
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a file", path)
	case unix.Access(path, unix.X_OK) != nil:
		return fmt.Errorf("%s is not executable (its mode is %v)", path, info.Mode())
	}
	return nil
}
