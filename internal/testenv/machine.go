package testenv

import (
	"context"
	"io"
	"runtime"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/mem"

	"github.com/rollcall/rollcall/internal/sys/about"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/results"
)

// WarnOfMemory says so if this machine hasn't enough free for a cluster with that many daemon pods.
func WarnOfMemory(ctx context.Context, out io.Writer, cluster string, pods int) {
	const base, perPod, ownPerPod = 1 << 30, 400 << 10, 70 << 10
	needed := base + uint64(pods)*perPod
	if cluster == Existing {
		needed = uint64(pods) * ownPerPod
	}
	if free, known := about.FreeMemory(ctx); known && free < needed {
		progress.Note(out, "only %d MiB of memory are free, and this run needs about %d; fewer --nodes need less", free>>20, needed>>20)
	}
}

// describeMachine leaves out what the system won't tell.
func describeMachine(ctx context.Context) results.Machine {
	machine := results.Machine{OS: runtime.GOOS, Arch: runtime.GOARCH, Cores: runtime.GOMAXPROCS(0)}
	if cpus, err := cpu.InfoWithContext(ctx); err == nil && len(cpus) > 0 {
		machine.CPU = cpus[0].ModelName
	}
	if memory, err := mem.VirtualMemoryWithContext(ctx); err == nil {
		machine.MemoryBytes = memory.Total
	}
	return machine
}
