package coordinator

import (
	"path/filepath"

	"github.com/rollcall/rollcall/internal/testenv"
)

const annexName = "second-cluster"

// wantsAnnex reports whether the disruptive specs get a cluster and a subject of their own. They then run while the
// other specs wait out their silences, instead of afterwards.
func (r *run) wantsAnnex(others, disruptive int) bool {
	const worthIt = 5
	o := r.options
	return r.plan.Subject.Profile().SelfContained && o.Cluster == testenv.Local && !o.Debug && o.Parallel != 1 && min(others, disruptive) >= worthIt
}

// annex is the same run on a stage of its own, which is taken down with this one.
func (r *run) annex() *run {
	r.second = &run{common: r.common, attempt: r.attempt, life: r.life, place: filepath.Join(r.place, annexName)}
	r.second.setStage()
	return r.second
}

func (r *run) logs() string { return filepath.Join(r.folder.Logs(), r.place) }

// stages is the run's own, and its annex's if it has one.
func (r *run) stages() []*testenv.Environment {
	if r.second == nil {
		return []*testenv.Environment{r.Environment}
	}
	return []*testenv.Environment{r.Environment, r.second.Environment}
}
