package about

import (
	"context"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strconv"

	"github.com/shirou/gopsutil/v4/mem"
)

const (
	// MemoryNeeded is about how many bytes a conformance run on the local cluster needs at least.
	MemoryNeeded = 5 << 29
	// MemoryToGrow is the part of that which it takes only after its start.
	MemoryToGrow = 3 << 29
)

// FreeMemory returns how much memory is available to new processes, if the system reports that. In a container, its limit counts too.
func FreeMemory(ctx context.Context) (bytes uint64, known bool) {
	memory, err := mem.VirtualMemoryWithContext(ctx)
	if err != nil {
		return 0, false
	}
	return withinCgroups(os.DirFS("/"), memory.Available), true
}

var (
	ownCgroup     = regexp.MustCompile(`(?m)^0::(/.*)$`)
	number        = regexp.MustCompile(`^(\d+)`)
	inactiveFiles = regexp.MustCompile(`(?m)^inactive_file (\d+)`)
)

// withinCgroups lowers free to what the limits of this process's cgroup v2, and of those above it, still allow.
func withinCgroups(root fs.FS, free uint64) uint64 {
	find := func(file string, pattern *regexp.Regexp) string {
		text, _ := fs.ReadFile(root, file) // Without the file there is no match.
		if match := pattern.FindSubmatch(text); match != nil {
			return string(match[1])
		}
		return ""
	}
	for group := path.Clean("/" + find("proc/self/cgroup", ownCgroup)); ; group = path.Dir(group) {
		dir := path.Join("sys/fs/cgroup", group)
		if limit, err := strconv.ParseUint(find(dir+"/memory.max", number), 10, 64); err == nil {
			used, _ := strconv.ParseUint(find(dir+"/memory.current", number), 10, 64)
			reclaimable, _ := strconv.ParseUint(find(dir+"/memory.stat", inactiveFiles), 10, 64)
			free = min(free, limit-min(limit, used-min(used, reclaimable)))
		}
		if group == "/" {
			return free
		}
	}
}
