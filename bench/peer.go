package bench

import (
	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/sys/stats"
	"github.com/rollcall/rollcall/results"
)

// peer measures rollcall itself: converge, with kwok and with the fleet.
func peer() trial.Scenario {
	variant := func(name string, setting trial.Setting) trial.Variant {
		return trial.Variant{Name: name, Setting: setting, Run: convergeWorkload}
	}
	return trial.Scenario{Name: "peer", Apart: true, Question: "How does the fleet compare with kwok, and what does the tap add?", Conclude: peerRatios, Variants: []trial.Variant{
		// Someone who uses kwok has no tap, so only the fleet's side pays for one.
		variant("kwok-stock", trial.Setting{Kwok: true, Scheduler: true, Untapped: true, Stock: true}),
		variant("kwok-tuned", trial.Setting{Kwok: true, Scheduler: true, Untapped: true}),
		variant("fleet-scheduled", trial.Setting{Scheduler: true}),
		variant("fleet", trial.Setting{}),
		variant("fleet-untapped", trial.Setting{Untapped: true}),
	}}
}

func peerRatios(figure func(variant, metric string) (float64, bool)) (derived []results.Benchmark) {
	ratio := func(a, b float64) float64 { return a / b }
	for _, d := range []struct {
		name, unit, metric, a, b string
		of                       func(a, b float64) float64
	}{
		{"speed_like_for_like", stats.Ratio, "wall", "kwok-tuned", "fleet-scheduled", ratio},
		{"speed_defaults", stats.Ratio, "wall", "kwok-stock", "fleet", ratio},
		{"cpu_like_for_like", stats.Ratio, "fleet_cpu", "fleet-scheduled", "kwok-tuned", ratio},
		{"cpu_defaults", stats.Ratio, "fleet_cpu", "fleet", "kwok-stock", ratio},
		{"history_cpu", stats.Seconds, "rollcall_cpu", "fleet-untapped", "fleet-untapped", func(a, _ float64) float64 { return a }},
		{"tap_cpu", stats.Seconds, "rollcall_cpu", "fleet", "fleet-untapped", func(a, b float64) float64 { return a - b }},
	} {
		a, hasA := figure(d.a, d.metric)
		if b, hasB := figure(d.b, d.metric); hasA && hasB && b > 0 {
			derived = append(derived, results.Benchmark{Variant: "fleet-against-kwok", Metric: d.name, Unit: d.unit, Samples: []float64{d.of(a, b)}, Informative: true})
		}
	}
	return derived
}
