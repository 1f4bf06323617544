package proc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/common"
	"github.com/shirou/gopsutil/v4/process"
)

// A process whose guard was killed is found by its marker: the path of a deleted file in its OwnerDir. The process inherits the
// marker twice, as an environment variable and as an open file descriptor, since a wrapper may clear either.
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

// KillOrphans kills the processes that were started with one of owners as their OwnerDir, and their descendants. It waits for them
// to exit, and returns a description of each.
func KillOrphans(owners []string) ([]string, error) {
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

// killByMarker kills the processes that have the marker, unless it is empty. It is a last resort, so it reports no error.
func killByMarker(marker string) {
	if marker != "" {
		_, _ = killMarked(func(found string) bool { return found == marker })
	}
}

// killMarked kills the processes with a wanted marker. It repeats until it finds none, since a process may fork meanwhile.
func killMarked(wanted func(marker string) bool) (killed []string, _ error) {
	for began := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		var found []string
		for _, id := range processIDs() {
			pid := int(id)
			// The handle is taken first, so the signal can't reach a later process with the same ID.
			handle, err := os.FindProcess(pid)
			if err != nil {
				continue
			}
			if pid != os.Getpid() && slices.ContainsFunc(markersOf(pid), wanted) {
				found = append(found, fmt.Sprintf("the process %d (%s)", pid, nameOf(pid)))
				_ = handle.Kill() // If it survives, it is found again.
			}
			_ = handle.Release()
		}
		if len(found) == 0 {
			slices.Sort(killed)
			return slices.Compact(killed), nil
		}
		if time.Since(began) > killTimeout {
			return nil, fmt.Errorf("%s can't be killed", strings.Join(found, ", "))
		}
		killed = append(killed, found...)
	}
}

// processIDs lists the machine's processes. It ignores HOST_PROC, which would make gopsutil list those of another PID namespace.
func processIDs() []int32 {
	ids, _ := process.PidsWithContext(context.WithValue(context.Background(), common.EnvKey, common.EnvMap{common.HostProcEnvKey: "/proc"}))
	return ids
}

// markersIn returns the markers in an environment whose variables each end in a zero byte.
func markersIn(environment []byte) (markers []string) {
	for pair := range strings.SplitSeq(string(environment), "\x00") {
		if marker, ok := strings.CutPrefix(pair, markerVariable+"="); ok {
			markers = append(markers, marker)
		}
	}
	return markers
}
