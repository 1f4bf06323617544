package proc

import "golang.org/x/sys/unix"

func nameOf(pid int) string {
	process, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return "exited"
	}
	return unix.ByteSliceToString(process.Proc.P_comm[:])
}

// markersOf returns nothing for a process that has exited, or that belongs to another user.
func markersOf(pid int) []string {
	argumentsAndEnvironment, _ := unix.SysctlRaw("kern.procargs2", pid)
	return markersIn(argumentsAndEnvironment)
}
