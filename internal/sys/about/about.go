// Package about describes this build of rollcall and the machine that it runs on.
package about

import (
	"context"
	"runtime/debug"

	"github.com/shirou/gopsutil/v4/mem"
)

const module = "github.com/rollcall/rollcall"

// version is set by the Makefile.
var version string

// Version returns the version that the Makefile stamped, else the version that the go command recorded, else "devel".
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module && m.Version != "" && m.Version != "(devel)" {
				return m.Version
			}
		}
	}
	return "devel"
}

// MemoryNeeded is about how many bytes a conformance run on the local cluster needs at least. It takes MemoryToGrow of them only after
// its start.
const MemoryNeeded, MemoryToGrow = 5 << 29, 3 << 29

// FreeMemory returns how much memory is available to new processes, if the system reports that.
func FreeMemory(ctx context.Context) (bytes uint64, known bool) {
	memory, err := mem.VirtualMemoryWithContext(ctx)
	if err != nil {
		return 0, false
	}
	return memory.Available, true
}
