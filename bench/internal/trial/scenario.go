// Package trial is what a scenario is written against: one repeat of one variant, with its instruments.
package trial

import (
	"context"
	"time"

	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/sim/miniature"
	"github.com/rollcall/rollcall/internal/subject/profile"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/results"
)

// Scenario is one question about cost.
type Scenario struct {
	Name, Question string
	Variants       []Variant
	// Apart scenarios run only when they are named.
	Apart bool
	// Conclude, if set, derives figures from those that one repeat gave for all variants.
	Conclude func(figure func(variant, metric string) (float64, bool)) []results.Benchmark
}

// Variant is one way to ask it.
type Variant struct {
	Name string
	Run  func(*T)
	// Lasts is about how long it measures on a small cluster.
	Lasts    time.Duration
	Requires []workload.Capability
	// BuiltIn variants give way, under a user's workload, to the one that is ForWorkload.
	BuiltIn, ForWorkload bool
	Setting
}

// Setting is what a variant needs of its cluster.
type Setting struct {
	// Scheduler has the real one bind the pods.
	Scheduler bool
	// The rest is for measuring rollcall itself, on the local cluster.
	Stock, Kwok, Untapped bool
}

// Reading is what a process has used so far, and holds now.
type Reading struct {
	CPU    time.Duration
	Memory uint64
}

// The processes that aren't the control plane's.
const (
	Subject  = "subject"
	Fleet    = "fleet"
	Rollcall = "rollcall"
)

// Testbed is the cluster, as a trial sees it.
type Testbed struct {
	*testenv.Environment
	Site    *bulk.Site
	Profile *profile.Profile
	// Others reads the fleet and those of the control plane's processes that can be read, by name.
	Others func(context.Context) (map[string]Reading, error)
	// Scheduler is true if the real one binds the pods.
	Scheduler bool
	// Sharded is true if several fleets share the nodes.
	Sharded bool
}

// Order is one trial to run.
type Order struct {
	Scenario string
	Variant  Variant
	// Events is how many a stream of them has, at most.
	Events  int
	Nodes   int
	Cluster *miniature.Cluster
	// NodeName names the node of an index.
	NodeName func(int) string
	// Files is what the path of each file that the trial leaves begins with.
	Files string
	Pprof bool
}

// Outcome is what a trial found.
type Outcome struct {
	results.Trial
	Figures []results.Benchmark
	History *history.History
}
