package buildcache

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// inUse holds a shared lock on each prunable entry that this process has been given, by path, until the process ends.
var inUse sync.Map

func useLock(entry string) *flock.Flock {
	return flock.New(filepath.Join(entry, checksumName), flock.SetFlag(os.O_RDONLY))
}

// markUsed keeps an entry from being pruned. Errors are dropped: a cache that can't be written to is not pruned either.
func markUsed(entry string) {
	_ = os.Chtimes(entry, time.Time{}, time.Now())
	lock := useLock(entry)
	if _, held := inUse.LoadOrStore(entry, lock); !held {
		_ = lock.RLock()
	}
}

// prune removes a recipe's entries beyond the Keep that were used last, unless a process is still using them.
func (s Store) prune(r Recipe) {
	all, _ := os.ReadDir(s.Cache.Dir)
	var entries []os.FileInfo
	for _, entry := range all {
		if info, err := entry.Info(); err == nil && info.IsDir() && strings.HasPrefix(info.Name(), r.Name+"-") {
			entries = append(entries, info)
		}
	}
	slices.SortFunc(entries, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, old := range entries[min(r.Keep, len(entries)):] {
		path := filepath.Join(s.Cache.Dir, old.Name())
		lock := useLock(path)
		if unused, _ := lock.TryLock(); unused {
			_ = os.RemoveAll(path) // What stays is tried again after the next build.
			_ = os.Remove(path + ".lock")
		}
		lock.Close()
	}
}
