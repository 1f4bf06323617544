package bench

import (
	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/sys/about"
	"github.com/rollcall/rollcall/internal/sys/stats"
	"github.com/rollcall/rollcall/results"
)

// peer measures rollcall itself. It runs converge with kwok and with the fleet, and with and without the tap.
func peer() trial.Scenario {
	variant := func(name string, config trial.ClusterConfig) trial.Variant {
		return trial.Variant{Name: name, ClusterConfig: config, Run: convergeWorkload}
	}
	return trial.Scenario{Name: "peer", OnlyIfNamed: true, Derive: peerRatios, Variants: []trial.Variant{
		// kwok's users have no tap, so only the fleet's variants pay for one.
		variant("kwok-stock", trial.ClusterConfig{Kwok: true, RealScheduler: true, Untapped: true, Stock: true}),
		variant("kwok-tuned", trial.ClusterConfig{Kwok: true, RealScheduler: true, Untapped: true}),
		variant("fleet-scheduled", trial.ClusterConfig{RealScheduler: true}),
		variant("fleet", trial.ClusterConfig{}),
		variant("fleet-untapped", trial.ClusterConfig{Untapped: true}),
	}}
}

func peerRatios(lookUp func(variant, metric string) (float64, bool)) (derived []results.Benchmark) {
	ratio := func(a, b float64) float64 { return a / b }
	for _, d := range []struct {
		name, unit, metric, a, b string
		combine                  func(a, b float64) float64
	}{
		{"speed_like_for_like", stats.Ratio, "wall", "kwok-tuned", "fleet-scheduled", ratio},
		{"speed_defaults", stats.Ratio, "wall", "kwok-stock", "fleet", ratio},
		{"floor", stats.Seconds, "control_plane_cpu", "fleet-untapped", "fleet-untapped", func(a, _ float64) float64 { return a / float64(about.Cores()) }},
		{"cpu_like_for_like", stats.Ratio, "fleet_cpu", "fleet-scheduled", "kwok-tuned", ratio},
		{"cpu_defaults", stats.Ratio, "fleet_cpu", "fleet", "kwok-stock", ratio},
		{"history_cpu", stats.Seconds, "rollcall_cpu", "fleet-untapped", "fleet-untapped", func(a, _ float64) float64 { return a }},
		{"tap_cpu", stats.Seconds, "rollcall_cpu", "fleet", "fleet-untapped", func(a, b float64) float64 { return a - b }},
	} {
		a, hasA := lookUp(d.a, d.metric)
		b, hasB := lookUp(d.b, d.metric)
		if hasA && hasB && b > 0 {
			derived = append(derived, results.Benchmark{
				Variant: "fleet-against-kwok", Metric: d.name, Unit: d.unit, Samples: []float64{d.combine(a, b)}, Informative: true,
			})
		}
	}
	return derived
}
