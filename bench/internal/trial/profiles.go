package trial

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"strings"
	"sync"
	"time"

	pprof "github.com/google/pprof/profile"

	"github.com/rollcall/rollcall/results"
)

// startProfiles records the subject's CPU profile until stop is called, which saves it along with a heap profile. The duration isn't
// known in advance, so the CPU profile is merged from pieces of one second.
func (t *T) startProfiles() (stop func()) {
	if !t.params.Pprof {
		return func() {}
	}
	baseURL := strings.TrimSuffix(t.testbed.Profile.Bench.Pprof, "/")
	var pieces []*pprof.Profile
	stopRecording := t.repeat(time.Second, func() {
		// A request may fail while the subject restarts. saveProfiles fails if all did.
		data, _ := t.testbed.Replicas.Installation.Get(t.ctx, baseURL+"/profile?seconds=1")
		if piece, err := pprof.ParseData(data); err == nil {
			pieces = append(pieces, piece)
		}
	})
	return sync.OnceFunc(func() {
		stopRecording()
		if err := t.saveProfiles(pieces, baseURL+"/heap"); err != nil {
			t.Warn("the subject's profiles can't be saved: " + err.Error())
		}
	})
}

func (t *T) saveProfiles(cpuPieces []*pprof.Profile, heapURL string) error {
	heap, heapErr := t.testbed.Replicas.Installation.Get(t.ctx, heapURL)
	merged, cpuErr := pprof.Merge(cpuPieces)
	if heapErr != nil || cpuErr != nil {
		return cmp.Or(heapErr, cpuErr)
	}
	var cpu bytes.Buffer
	_ = merged.Write(&cpu) // Writing to a buffer can't fail.
	prefix := t.params.FilePrefix
	return errors.Join(os.WriteFile(prefix+results.CPUProfileSuffix, cpu.Bytes(), 0o644), os.WriteFile(prefix+"-heap.pprof", heap, 0o644))
}
