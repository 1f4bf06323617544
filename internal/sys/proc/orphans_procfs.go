//go:build !darwin

package proc

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

func nameOf(pid int) string {
	name, _ := os.ReadFile(filepath.Join("/proc", strconv.Itoa(pid), "comm"))
	return strings.TrimSpace(string(name))
}

// markersOf returns nothing for a process that has exited, or that belongs to another user.
func markersOf(pid int) []string {
	dir := filepath.Join("/proc", strconv.Itoa(pid))
	environment, _ := os.ReadFile(filepath.Join(dir, "environ"))
	markers := markersIn(environment)
	descriptors, _ := os.ReadDir(filepath.Join(dir, "fd"))
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(filepath.Join(dir, "fd", descriptor.Name()))
		if marker, ok := strings.CutSuffix(target, " (deleted)"); ok {
			markers = append(markers, marker)
		}
	}
	return markers
}
