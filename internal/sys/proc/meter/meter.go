// Package meter reads the CPU time and the memory of processes on this machine.
package meter

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// Group is a set of processes whose resource usage is summed.
type Group struct {
	members []*process.Process
	// root, if set, is the members' common ancestor. Only the CPU time of the children that it has reaped is counted.
	root int32
	// childless leaves out the children that the members have reaped.
	childless bool
}

// Self returns a group of only this process, without its children.
func Self() Group {
	return Group{members: []*process.Process{{Pid: int32(os.Getpid())}}, childless: true}
}

// Table is the machine's processes at one moment, indexed by the ID of their parent.
type Table map[int32][]*process.Process

// ListProcesses lists the processes that are running now.
func ListProcesses() (Table, error) {
	pids, err := process.Pids()
	table := Table{}
	for _, pid := range pids {
		p := &process.Process{Pid: pid}
		if parent, err := p.Ppid(); err == nil { // A process that has exited meanwhile is left out.
			table[parent] = append(table[parent], p)
		}
	}
	return table, err
}

// Descendants returns the group of all processes that descend from root.
func (t Table) Descendants(root int) Group {
	g := Group{root: int32(root), members: slices.Clone(t[int32(root)])}
	for i := 0; i < len(g.members); i++ {
		g.members = append(g.members, t[g.members[i].Pid]...)
	}
	return g
}

// Pod returns the group of a pod's processes. The pod's node must share this machine's kernel.
func (t Table) Pod(uid string) (g Group) {
	for _, children := range t {
		for _, p := range children {
			cgroups, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", p.Pid))
			if strings.Contains(strings.ReplaceAll(string(cgroups), "_", "-"), "pod"+uid) { // systemd writes the UID with underscores.
				g.members = append(g.members, p)
			}
		}
	}
	return g
}

// Empty reports whether the group has no processes.
func (g Group) Empty() bool { return len(g.members) == 0 }

// CPU returns the CPU time that the group has used, including that of children that have exited.
func (g Group) CPU() time.Duration {
	if g.childless {
		return ownCPU(g.members[0])
	}
	sum := reapedCPU(g.root)
	for _, p := range g.members {
		sum += ownCPU(p) + reapedCPU(p.Pid)
	}
	return sum
}

// Memory returns the group's resident set size, in bytes.
func (g Group) Memory() (sum uint64) {
	for _, p := range g.members {
		if info, err := p.MemoryInfo(); err == nil {
			sum += info.RSS
		}
	}
	return sum
}

// coarseCPU counts in ticks of 10 ms, and is 0 for a process that has exited.
func coarseCPU(p *process.Process) time.Duration {
	times, err := p.Times()
	if err != nil {
		return 0
	}
	return time.Duration((times.User + times.System) * float64(time.Second))
}

// PeakRSS returns the largest resident set size that this process has had, in bytes.
func PeakRSS() uint64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for invalid arguments.
	return uint64(usage.Maxrss) * maxRSSUnit
}
