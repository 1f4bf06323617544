package coordinator

import (
	"context"
	"os"
	"path/filepath"
)

const annexName = "second-cluster"

// wantsAnnex reports whether the disruptive specs get a cluster and a subject of their own. They then run while the
// other specs wait out their silences, instead of afterwards.
func (r *run) wantsAnnex(others, disruptive int) bool {
	const worthIt = 5
	o := r.options
	return r.subject.Profile().SelfContained && o.Cluster == localCluster && !o.Debug && o.Parallel != 1 && min(others, disruptive) >= worthIt
}

// annex is the same run on a stage of its own, which is taken down with this one.
func (r *run) annex() *run {
	a := &run{common: r.common, options: r.options, place: annexName}
	a.options.Progress, a.mapping = nil, r.mapping
	r.second, r.undo = a, append(r.undo, a.strike)
	return a
}

func (r *run) runApart(ctx context.Context, specs []planned, tracker *tracker) {
	err := os.MkdirAll(r.logs(), 0o755)
	if err == nil {
		err = r.build(ctx)
	}
	if err != nil {
		r.abort(err)
		return
	}
	r.runInTurn(ctx, specs, tracker)
}

func (r *run) logs() string { return filepath.Join(r.folder.Logs(), r.place) }

func (r *run) log(name string) string { return r.folder.Log(filepath.Join(r.place, name)) }

// stages is the run's own, and its annex if it has one.
func (r *run) stages() []*run {
	if r.second == nil {
		return []*run{r}
	}
	return []*run{r, r.second}
}
