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
	markerVariable = "ROLLCALL_OWNER"
	markerPrefix   = "process-"
)

const killTimeout = 10 * time.Second

func newMarker(owner string) (*os.File, error) {
	owner, err := filepath.EvalSymlinks(owner)
	if err != nil {
		return nil, err
	}
	marker, err := os.CreateTemp(owner, markerPrefix)
	if err != nil {
		return nil, err
	}
	if err := os.Remove(marker.Name()); err != nil {
		return nil, errors.Join(err, marker.Close())
	}
	return marker, nil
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
	return killMarked(func(marker string) bool {
		return strings.HasPrefix(filepath.Base(marker), markerPrefix) && slices.Contains(resolved, filepath.Dir(marker))
	})
}

// killMarked looks again until it finds none, since a process may fork before it is killed.
func killMarked(wanted func(marker string) bool) (killed []string, _ error) {
	for began := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		var found []string
		for _, pid := range processIDs() {
			if pid != os.Getpid() {
				found = append(found, killIfMarked(pid, wanted)...)
			}
		}
		if len(found) == 0 {
			slices.Sort(killed)
			return slices.Compact(killed), nil
		}
		if time.Since(began) > killTimeout {
			return nil, fmt.Errorf("%s can't be ended", strings.Join(found, ", "))
		}
		killed = append(killed, found...)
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
	if !slices.ContainsFunc(markersOf(pid), wanted) {
		return nil
	}
	name := nameOf(pid)
	_ = process.Kill() // If it lives on, it is found again.
	return []string{fmt.Sprintf("the process %d (%s)", pid, name)}
}

// markersIn takes a process's variables, each ended by a zero byte.
func markersIn(environment []byte) (markers []string) {
	for pair := range strings.SplitSeq(string(environment), "\x00") {
		if marker, ok := strings.CutPrefix(pair, markerVariable+"="); ok {
			markers = append(markers, marker)
		}
	}
	return markers
}
