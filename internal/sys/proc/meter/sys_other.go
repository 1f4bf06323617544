//go:build !linux

package meter

import (
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

func ownCPU(p *process.Process) time.Duration { return coarseCPU(p) }

// reapedCPU returns 0, since only Linux reports the CPU time of another process's reaped children.
func reapedCPU(int32) time.Duration { return 0 }

const maxRSSUnit = 1
