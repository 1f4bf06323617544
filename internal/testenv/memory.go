package testenv

import (
	"context"
	"io"

	"github.com/rollcall/rollcall/internal/sys/about"
	"github.com/rollcall/rollcall/internal/sys/progress"
)

// WarnOfMemory says so if this machine hasn't enough free for a cluster with that many daemon pods.
func WarnOfMemory(ctx context.Context, out io.Writer, cluster string, pods int) {
	const base, perPod, ownPerPod = 1 << 30, 400 << 10, 70 << 10
	needed := base + uint64(pods)*perPod
	if cluster == Existing {
		needed = uint64(pods) * ownPerPod
	}
	if free, known := about.FreeMemory(ctx); known && free < needed {
		progress.Note(out, "only %d MiB of memory are free, and this run needs about %d; fewer --nodes need less", free>>20, needed>>20)
	}
}
