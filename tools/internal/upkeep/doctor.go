package upkeep

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/cluster/kind"
	"github.com/rollcall/rollcall/internal/sys/about"
	"github.com/rollcall/rollcall/internal/sys/tempdir"
)

// Severity says what the result of a check means for a run.
type Severity int

// The severities. Blocker means that a run with the default settings can't start.
const (
	OK Severity = iota
	Warning
	Blocker
)

// Check is the result of one check.
type Check struct {
	Severity    Severity
	Topic, Text string
}

func newCheck(severity Severity, topic, format string, args ...any) Check {
	return Check{severity, topic, fmt.Sprintf(format, args...)}
}

// Diagnose checks what a run needs, with no network. binaries is the value of --binaries. It returns an error only for wrong usage.
func Diagnose(ctx context.Context, binaries string) ([]Check, error) {
	if _, err := kubebin.NewFinder(ctx, binaries, nil); err != nil {
		return nil, err
	}
	sources, err := kubebin.Sources()
	if err != nil {
		return nil, err
	}
	checks := []Check{checkPlatform(), checkMemory(ctx), checkLoopback(), checkTempDir(), checkContainerRuntime(ctx)}
	checks = append(checks, checkBinaries(kubebin.UserCache(), binaries, sources)...)
	return append(checks, checkLeftovers()), nil
}

func checkPlatform() Check {
	name := runtime.GOOS + "/" + runtime.GOARCH
	if name != "linux/amd64" {
		return newCheck(Warning, "platform", "%s, on which rollcall is untested", name)
	}
	return newCheck(OK, "platform", "%s, %d cores", name, runtime.GOMAXPROCS(0))
}

func checkMemory(ctx context.Context) Check {
	free, known := about.FreeMemory(ctx)
	switch {
	case !known:
		return newCheck(Warning, "memory", "the system doesn't report how much is free")
	case free < about.MemoryNeeded:
		return newCheck(Warning, "memory", "%d MiB free, and a run needs about %d; a lower --parallel needs less",
			free>>20, about.MemoryNeeded>>20)
	}
	return newCheck(OK, "memory", "%.1f GiB free", float64(free)/(1<<30))
}

func checkLoopback() Check {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	var connection net.Conn
	if err == nil {
		defer listener.Close()
		connection, err = net.Dial("tcp", listener.Addr().String())
	}
	if err != nil {
		return newCheck(Blocker, "loopback", "%v; bring the loopback interface up", err)
	}
	connection.Close()
	return newCheck(OK, "loopback", "127.0.0.1 accepts connections")
}

func checkTempDir() Check {
	dir, err := tempdir.New(os.TempDir())
	if err == nil {
		err = dir.Remove()
	}
	if err != nil {
		return newCheck(Blocker, "temp", "%v; set TMPDIR to a folder that you can write to", err)
	}
	return newCheck(OK, "temp", "%s can be written to", os.TempDir())
}

func checkContainerRuntime(ctx context.Context) Check {
	name, err := kind.ContainerRuntime(ctx)
	if err != nil {
		return newCheck(Warning, "kind", "neither Docker nor podman answers; only --cluster kind needs one")
	}
	return newCheck(OK, "kind", "%s answers", name)
}

// checkBinaries checks the cache and the sources, and last whether a run can get the default release's binaries.
func checkBinaries(cache kubebin.Cache, binaries string, sources []kubebin.SourceState) []Check {
	checks, cached, writable := checkCache(cache)
	canFetch := false
	for _, source := range sources {
		if source.Err != nil {
			checks = append(checks, newCheck(Warning, source.Name, "%v", source.Err))
			continue
		}
		checks = append(checks, newCheck(OK, source.Name, "through %s (not tried)", source.Location))
		canFetch = writable
	}
	release := kubebin.Default.String()
	switch {
	case binaries != "" || slices.Contains(cached, release):
		return append(checks, newCheck(OK, "kubernetes", "the binaries for a run are here"))
	case canFetch:
		return append(checks, newCheck(OK, "kubernetes", "%s will be fetched by the first run", release))
	}
	return append(checks, newCheck(Blocker, "kubernetes", "%s is not cached and can't be fetched; fix the above, or use --binaries", release))
}

// checkCache also returns the releases that are cached and intact.
func checkCache(cache kubebin.Cache) (checks []Check, cached []string, writable bool) {
	for _, release := range cache.Releases() {
		if err := cache.Verify(release); err != nil {
			checks = append(checks, newCheck(Warning, "cache", "%v; it is fetched again when it is needed", err))
			continue
		}
		cached = append(cached, release.String())
	}
	if err := cache.CheckWritable(); err != nil {
		return append(checks, newCheck(Warning, "cache", "%v", err)), cached, false
	}
	return append(checks, newCheck(OK, "cache", "%s holds %s", cache.Dir, cmp.Or(strings.Join(cached, ", "), "no release"))), cached, true
}

func checkLeftovers() Check {
	paths, err := tempdir.Abandoned(os.TempDir())
	if cache := kubebin.UserCache().Dir; cache != "" && err == nil {
		var more []string
		more, err = tempdir.Abandoned(cache)
		paths = append(paths, more...)
	}
	switch {
	case err != nil:
		return newCheck(Warning, "leftovers", "%v", err)
	case len(paths) > 0:
		return newCheck(Warning, "leftovers", "runs that were killed or kept have left %d folders; rollcall clean removes them", len(paths))
	}
	return newCheck(OK, "leftovers", "none")
}
