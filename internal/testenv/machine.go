package testenv

import (
	"context"
	"runtime"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/mem"

	"github.com/rollcall/rollcall/internal/sys/about"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/results"
)

// WarnOfMemory prints a note if this machine hasn't enough free memory for a run with that many daemon pods.
func (r *Run) WarnOfMemory(ctx context.Context, pods int) {
	const controlPlane, perPod, rollcallPerPod = 1 << 30, 400 << 10, 70 << 10
	needed := controlPlane + uint64(pods)*perPod
	if !r.Target.Cluster.Can().Dedicated {
		needed = uint64(pods) * rollcallPerPod
	}
	if free, known := about.FreeMemory(ctx); known && free < needed {
		progress.Note(r.Progress, "only %d MiB of memory are free, and this run needs about %d; fewer --nodes need less", free>>20, needed>>20)
	}
}

// describeMachine returns as much about this machine as the operating system tells.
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
