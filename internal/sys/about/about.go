// Package about describes this build of rollcall and the machine that it runs on.
package about

import (
	"context"
	"runtime"
	"runtime/debug"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/mem"

	"github.com/rollcall/rollcall/results"
)

const module = "github.com/rollcall/rollcall"

// version is set by the Makefile.
var version string

// Version is the one that the Makefile stamped, else the one that the go command recorded, else "devel".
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

// Machine leaves out what the system won't tell.
func Machine(ctx context.Context) results.Machine {
	machine := results.Machine{OS: runtime.GOOS, Arch: runtime.GOARCH, Cores: runtime.GOMAXPROCS(0)}
	if cpus, err := cpu.InfoWithContext(ctx); err == nil && len(cpus) > 0 {
		machine.CPU = cpus[0].ModelName
	}
	if memory, err := mem.VirtualMemoryWithContext(ctx); err == nil {
		machine.MemoryBytes = memory.Total
	}
	return machine
}

// MemoryNeeded is about what a conformance run on the local cluster takes at its peak.
const MemoryNeeded = 3 << 30

// FreeMemory is how much memory a new process could get, if the system tells.
func FreeMemory(ctx context.Context) (bytes uint64, known bool) {
	memory, err := mem.VirtualMemoryWithContext(ctx)
	if err != nil {
		return 0, false
	}
	return memory.Available, true
}
