package meter

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sys/unix"
)

// ownCPU reads the process's CPU clock, since the work that is measured often takes far less than a 10 ms tick.
func ownCPU(p *process.Process) time.Duration {
	var now unix.Timespec
	clock := ^p.Pid<<3 | 2 // This is the ID that clock_getcpuclockid returns.
	if err := unix.ClockGettime(clock, &now); err != nil {
		return coarseCPU(p)
	}
	return time.Duration(now.Nano())
}

// reapedCPU returns the CPU time of the children that a process has waited for.
func reapedCPU(pid int32) time.Duration {
	const tick, user, system = 10 * time.Millisecond, 13, 14
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)) // A process that has exited has no fields.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	var sum time.Duration
	for _, field := range fields[min(user, len(fields)):min(system+1, len(fields))] {
		ticks, _ := strconv.Atoi(field)
		sum += time.Duration(ticks) * tick
	}
	return sum
}

const maxRSSUnit = 1024
