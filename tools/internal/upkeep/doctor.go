package upkeep

import (
	"context"
	"fmt"
	"net"
	"os"
	"runtime"
	"strings"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/cluster/kind"
	"github.com/rollcall/rollcall/internal/sys/about"
	"github.com/rollcall/rollcall/internal/sys/tempdir"
)

// Severity says what a finding means for a run.
type Severity int

// The severities.
const (
	Fine Severity = iota
	Warning
	// Blocker means that a run with the default settings can't start.
	Blocker
)

// Finding is one thing that was checked.
type Finding struct {
	Severity    Severity
	Topic, Text string
}

func found(severity Severity, topic, format string, args ...any) Finding {
	return Finding{severity, topic, fmt.Sprintf(format, args...)}
}

// Examine checks what a run needs, without using the network. binaries is a folder of them, or "".
// The only errors are wrong usage.
func Examine(ctx context.Context, binaries string) ([]Finding, error) {
	if _, err := kubebin.NewFinder(ctx, binaries, nil); err != nil {
		return nil, err
	}
	sources, err := kubebin.Sources()
	if err != nil {
		return nil, err
	}
	findings := []Finding{platform(), memory(ctx), loopback(), temporaryFolder(), containers(ctx)}
	return append(append(findings, kubernetes(binaries, sources)...), leftovers()), nil
}

func platform() Finding {
	name := runtime.GOOS + "/" + runtime.GOARCH
	if name != "linux/amd64" {
		return found(Warning, "platform", "%s, on which rollcall is untested", name)
	}
	return found(Fine, "platform", "%s, %d cores", name, runtime.GOMAXPROCS(0))
}

func memory(ctx context.Context) Finding {
	free, known := about.FreeMemory(ctx)
	switch {
	case !known:
		return found(Warning, "memory", "the system doesn't tell how much is free")
	case free < about.MemoryNeeded:
		return found(Warning, "memory", "%d MiB free, and a run needs about %d; a lower --parallel needs less", free>>20, about.MemoryNeeded>>20)
	}
	return found(Fine, "memory", "%.1f GiB free", float64(free)/(1<<30))
}

func loopback() Finding {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err == nil {
		defer listener.Close()
		var connection net.Conn
		connection, err = net.Dial("tcp", listener.Addr().String())
		if err == nil {
			connection.Close()
			return found(Fine, "loopback", "127.0.0.1 takes connections")
		}
	}
	return found(Blocker, "loopback", "%v; bring the loopback interface up", err)
}

func temporaryFolder() Finding {
	dir, err := tempdir.New(os.TempDir())
	if err == nil {
		err = dir.Remove()
	}
	if err != nil {
		return found(Blocker, "temp", "%v; set TMPDIR to a folder that you can write to", err)
	}
	return found(Fine, "temp", "%s can be written to", os.TempDir())
}

func containers(ctx context.Context) Finding {
	runtime, err := kind.ContainerRuntime(ctx)
	if err != nil {
		return found(Warning, "kind", "neither Docker nor podman answers; only --cluster kind needs one")
	}
	return found(Fine, "kind", "%s answers", runtime)
}

func kubernetes(binaries string, sources []kubebin.SourceState) []Finding {
	var findings []Finding
	cache := kubebin.UserCache()
	var cached []string
	have := binaries != ""
	for _, release := range cache.Releases() {
		if err := cache.Verify(release); err != nil {
			findings = append(findings, found(Warning, "cache", "%v; it is fetched again when it is needed", err))
			continue
		}
		cached, have = append(cached, release.String()), have || release == kubebin.Default
	}
	cacheErr := cache.Writable()
	switch {
	case cacheErr != nil:
		findings = append(findings, found(Warning, "cache", "%v", cacheErr))
	case len(cached) == 0:
		findings = append(findings, found(Fine, "cache", "%s is empty", cache.Dir))
	default:
		findings = append(findings, found(Fine, "cache", "%s holds %s", cache.Dir, strings.Join(cached, ", ")))
	}
	canFetch := false
	for _, source := range sources {
		if source.Err != nil {
			findings = append(findings, found(Warning, source.Name, "%v", source.Err))
			continue
		}
		findings, canFetch = append(findings, found(Fine, source.Name, "through %s (not tried)", source.Through)), cacheErr == nil
	}
	switch {
	case have:
		return append(findings, found(Fine, "kubernetes", "the binaries for a run are here"))
	case canFetch:
		return append(findings, found(Fine, "kubernetes", "%v will be fetched by the first run", kubebin.Default))
	}
	return append(findings, found(Blocker, "kubernetes", "%v is not cached and can't be fetched; mend the above, or use --binaries", kubebin.Default))
}

func leftovers() Finding {
	paths, err := tempdir.Abandoned(os.TempDir())
	if cache := kubebin.UserCache().Dir; cache != "" && err == nil {
		var more []string
		more, err = tempdir.Abandoned(cache)
		paths = append(paths, more...)
	}
	switch {
	case err != nil:
		return found(Warning, "leftovers", "%v", err)
	case len(paths) > 0:
		return found(Warning, "leftovers", "runs that were killed or kept have left %d folders; rollcall clean removes them", len(paths))
	}
	return found(Fine, "leftovers", "none")
}
