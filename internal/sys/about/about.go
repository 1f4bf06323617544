// Package about describes this build of rollcall and the machine that it runs on.
package about

import (
	"runtime/debug"
)

const module = "github.com/rollcall/rollcall"

// version is set by the Makefile.
var version string

// Version returns the version that the Makefile stamped, else the version that the go command recorded, else "devel".
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module && m.Version != "" && m.Version != "(devel)" {
				return m.Version
			}
		}
	}
	return "devel"
}
