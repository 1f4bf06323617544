//go:build !linux

package meter

import (
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

func ownCPU(p *process.Process) time.Duration { return coarseCPU(p) }

// reapedCPU can't be had here.
func reapedCPU(int32) time.Duration { return 0 }

const maxRSSUnit = 1
