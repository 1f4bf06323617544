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

// ownCPU reads the process's CPU clock, since a cheap event costs far less than a tick.
func ownCPU(p *process.Process) time.Duration {
	var now unix.Timespec
	if clock := ^p.Pid<<3 | 2; unix.ClockGettime(clock, &now) != nil { // That is what clock_getcpuclockid gives.
		return coarseCPU(p)
	}
	return time.Duration(now.Nano())
}

// reapedCPU is the time of the children that a process has waited for.
func reapedCPU(pid int32) time.Duration {
	const tick, user, system = 10 * time.Millisecond, 13, 14
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)) // A process that has ended has no fields.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	var sum time.Duration
	for _, field := range fields[min(user, len(fields)):min(system+1, len(fields))] {
		ticks, _ := strconv.Atoi(field)
		sum += time.Duration(ticks) * tick
	}
	return sum
}

const maxRSSUnit = 1024
