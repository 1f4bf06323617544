package kubebin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/rollcall/rollcall/internal/sys/progress"
)

const (
	cacheVariable = "ROLLCALL_CACHE"
	manifestName  = "checksums.json"
	entrySuffix   = "-" + runtime.GOOS + "-" + runtime.GOARCH
)

var errDamaged = errors.New("the cached copy is damaged")

// Cache is a folder with one entry per release and kit. An entry appears by a rename, whole, and is checked against
// its checksums on every use. Reading needs no lock and no right to write.
type Cache struct{ Dir string }

// UserCache is the cache in ROLLCALL_CACHE, else in the user's cache folder. Dir is "" if there is neither.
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

func (c Cache) entry(k kit, r Release) string {
	return filepath.Join(c.Dir, k.prefix+r.String()+entrySuffix)
}

// Releases lists the cached releases, oldest first.
func (c Cache) Releases() []Release {
	entries, _ := os.ReadDir(c.Dir) // A cache that can't be read holds nothing.
	var versions []string
	for _, entry := range entries {
		if rest, ok := strings.CutPrefix(entry.Name(), serverKit.prefix); ok {
			versions = append(versions, strings.TrimSuffix(rest, entrySuffix))
		}
	}
	return slices.SortedFunc(slices.Values(exactReleases(versions)), Release.Compare)
}

// Verify checks a cached release against its checksums.
func (c Cache) Verify(r Release) error {
	return c.check(serverKit, r)
}

func (c Cache) check(k kit, r Release) error {
	dir := c.entry(k, r)
	if _, err := os.Stat(dir); err != nil || c.Dir == "" {
		return os.ErrNotExist
	}
	var recorded []checksum
	text, err := os.ReadFile(filepath.Join(dir, manifestName))
	if err == nil {
		err = json.Unmarshal(text, &recorded)
	}
	if err != nil {
		return fmt.Errorf("%w: %s: %w", errDamaged, manifestName, err)
	}
	actual, err := checksums(k, dir)
	if err != nil {
		return fmt.Errorf("%w: %w", errDamaged, err)
	}
	for _, sum := range actual {
		if !slices.Contains(recorded, sum) {
			return fmt.Errorf("%w: %s doesn't match its checksum", errDamaged, filepath.Join(dir, sum.Name))
		}
	}
	return nil
}

func checksums(k kit, dir string) ([]checksum, error) {
	var sums []checksum
	for _, name := range k.names {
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

// store moves the folder bin into the cache. The caller holds the release's lock.
func (c Cache) store(k kit, r Release, bin string) error {
	sums, err := checksums(k, bin)
	if err != nil {
		return err
	}
	text, err := json.MarshalIndent(sums, "", "  ")
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(bin, manifestName), text, 0o644); err != nil {
		return err
	}
	if err := os.RemoveAll(c.entry(k, r)); err != nil {
		return err
	}
	return os.Rename(bin, c.entry(k, r))
}

// Writable makes the cache's folder, and checks that a release could be stored there.
func (c Cache) Writable() error {
	if c.Dir == "" {
		return fmt.Errorf("there is no cache folder, since HOME is not set: set %s", cacheVariable)
	}
	err := os.MkdirAll(c.Dir, 0o755)
	if err == nil {
		err = checkWritable(c.Dir)
	}
	if err != nil {
		return fmt.Errorf("can't write to the cache: %w; set %s to a folder that you can write to", err, cacheVariable)
	}
	return nil
}

// Lock takes the lock of the entry at path, and waits for it if need be. what names the entry for people.
func (c Cache) Lock(ctx context.Context, path, what string, out io.Writer) (unlock func(), err error) {
	if err := c.Writable(); err != nil {
		return nil, err
	}
	lock := flock.New(path+".lock", flock.SetPermissions(0o644))
	held, err := lock.TryLock()
	if err == nil && !held {
		step := progress.Begin(out, "Waiting for another rollcall that is getting %s", what)
		_, err = lock.TryLockContext(ctx, 100*time.Millisecond)
		step.End(err)
	}
	if err != nil {
		return nil, fmt.Errorf("locking the cache: %w", err)
	}
	return func() { lock.Close() }, nil
}
