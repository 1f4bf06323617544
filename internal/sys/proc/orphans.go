package proc

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A process whose guard was killed is found by its mark: the path of a deleted file in its owner's folder. It inherits
// the mark twice, as a variable and as an open descriptor, since a wrapper may clear either.
const (
	markVariable = "ROLLCALL_OWNER"
	markPrefix   = "process-"
)

const strayLimit = 10 * time.Second

func newMark(owner string) (*os.File, error) {
	owner, err := filepath.EvalSymlinks(owner)
	if err != nil {
		return nil, err
	}
	mark, err := os.CreateTemp(owner, markPrefix)
	if err != nil {
		return nil, err
	}
	if err := os.Remove(mark.Name()); err != nil {
		return nil, errors.Join(err, mark.Close())
	}
	return mark, nil
}

// EndStrays kills the processes that were started with one of the folders as their Owner, and their descendants. It
// waits for their end, and names them.
func EndStrays(owners []string) ([]string, error) {
	var resolved []string
	for _, owner := range owners {
		if path, err := filepath.EvalSymlinks(owner); err == nil { // Another clean may just have removed it.
			resolved = append(resolved, path)
		}
	}
	if len(resolved) == 0 {
		return nil, nil
	}
	return endMarked(func(mark string) bool {
		return strings.HasPrefix(filepath.Base(mark), markPrefix) && slices.Contains(resolved, filepath.Dir(mark))
	})
}

// endMarked looks again until it finds none, since a process may fork before it is killed.
func endMarked(wanted func(mark string) bool) (ended []string, _ error) {
	for began := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		var found []string
		for _, pid := range processIDs() {
			if pid != os.Getpid() {
				found = append(found, killIfMarked(pid, wanted)...)
			}
		}
		if len(found) == 0 {
			slices.Sort(ended)
			return slices.Compact(ended), nil
		}
		if time.Since(began) > strayLimit {
			return nil, fmt.Errorf("%s can't be ended", strings.Join(found, ", "))
		}
		ended = append(ended, found...)
	}
}

// killIfMarked returns the name of the process if it had a wanted mark.
func killIfMarked(pid int, wanted func(string) bool) []string {
	// The handle is taken first, so the signal can't reach a later process with the same ID.
	process, err := os.FindProcess(pid)
	if err != nil {
		return nil
	}
	defer process.Release() //nolint:errcheck // It only closes the handle.
	if !slices.ContainsFunc(marksOf(pid), wanted) {
		return nil
	}
	name := nameOf(pid)
	_ = process.Kill() // If it lives on, it is found again.
	return []string{fmt.Sprintf("the process %d (%s)", pid, name)}
}

// marksIn takes a process's variables, each ended by a zero byte.
func marksIn(environment []byte) (marks []string) {
	for pair := range strings.SplitSeq(string(environment), "\x00") {
		if mark, is := strings.CutPrefix(pair, markVariable+"="); is {
			marks = append(marks, mark)
		}
	}
	return marks
}
