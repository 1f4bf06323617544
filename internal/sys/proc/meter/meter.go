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

// Group is some processes that count as one.
type Group struct {
	members []*process.Process
	// root, if set, counts only with the CPU time of the children that it has reaped.
	root int32
	// childless leaves out the children that the members have reaped.
	childless bool
}

// Self is this process, without its children.
func Self() Group {
	return Group{members: []*process.Process{{Pid: int32(os.Getpid())}}, childless: true}
}

// Table is the machine's processes at one moment, by parent.
type Table map[int32][]*process.Process

// Look reads it.
func Look() (Table, error) {
	pids, err := process.Pids()
	table := Table{}
	for _, pid := range pids {
		p := &process.Process{Pid: pid}
		if parent, err := p.Ppid(); err == nil { // One that has ended meanwhile is left out.
			table[parent] = append(table[parent], p)
		}
	}
	return table, err
}

// Family is the descendants of a process.
func (t Table) Family(root int) Group {
	g := Group{root: int32(root), members: slices.Clone(t[int32(root)])}
	for i := 0; i < len(g.members); i++ {
		g.members = append(g.members, t[g.members[i].Pid]...)
	}
	return g
}

// Pod is the processes of a pod whose node shares this machine's kernel.
func (t Table) Pod(uid string) (g Group) {
	for _, children := range t {
		for _, p := range children {
			// systemd's names for control groups have underscores.
			if groups, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", p.Pid)); strings.Contains(strings.ReplaceAll(string(groups), "_", "-"), "pod"+uid) {
				g.members = append(g.members, p)
			}
		}
	}
	return g
}

// Empty reports whether there is nothing to read.
func (g Group) Empty() bool { return len(g.members) == 0 }

// CPU is the time that the group has used, with that of the children which have ended.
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

// Memory is what the group has resident, in bytes.
func (g Group) Memory() uint64 {
	var sum uint64
	for _, p := range g.members {
		if info, err := p.MemoryInfo(); err == nil {
			sum += info.RSS
		}
	}
	return sum
}

// coarseCPU counts in ticks of 10 ms, and is 0 for a process that has ended.
func coarseCPU(p *process.Process) time.Duration {
	times, err := p.Times()
	if err != nil {
		return 0
	}
	return time.Duration((times.User + times.System) * float64(time.Second))
}

// OwnPeak is the most that this process has had resident, in bytes.
func OwnPeak() uint64 {
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) != nil {
		return Self().Memory()
	}
	return uint64(usage.Maxrss) * maxRSSUnit
}
