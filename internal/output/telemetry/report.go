// Package telemetry exports a run's results to Prometheus: live, as an OpenMetrics file, and through a Pushgateway.
package telemetry

import (
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/secret"
	"github.com/rollcall/rollcall/internal/sys/stats"
	"github.com/rollcall/rollcall/results"
)

// snapshot is a prometheus.Gatherer of constant metrics.
type snapshot []prometheus.Metric

func (s snapshot) Gather() ([]*dto.MetricFamily, error) {
	registry := prometheus.NewRegistry()
	err := registry.Register(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		for _, metric := range s {
			out <- metric
		}
	}))
	if err != nil {
		return nil, err
	}
	return registry.Gather()
}

func newDesc(name, help string, labels prometheus.Labels) *prometheus.Desc {
	for key, value := range labels {
		labels[key] = strings.ToValidUTF8(value, "\ufffd")
	}
	return prometheus.NewDesc("rollcall_"+name, help, nil, labels)
}

// orInvalid turns an error into an invalid metric, which Gather reports.
func orInvalid(desc *prometheus.Desc, metric prometheus.Metric, err error) prometheus.Metric {
	if err != nil {
		return prometheus.NewInvalidMetric(desc, err)
	}
	return metric
}

func gauge(name, help string, value float64, labels prometheus.Labels) prometheus.Metric {
	desc := newDesc(name, help, labels)
	metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value)
	return orInvalid(desc, metric, err)
}

func reportMetrics(r *results.Report) snapshot {
	r = secret.Masked(r)
	subject := r.Subject.Name
	s := snapshot{
		gauge("run_info", "The versions of the subject, the cluster and rollcall.", 1, prometheus.Labels{
			"subject": subject, "version": r.Subject.Version,
			"cluster": r.Cluster.Kind, "kubernetes": r.Cluster.Kubernetes, "rollcall": r.Rollcall,
		}),
		gauge("run_start_time_seconds", "When the run began.", float64(r.Started.Unix()), prometheus.Labels{"subject": subject}),
		gauge("run_duration_seconds", "How long the run took.", r.Seconds, prometheus.Labels{"subject": subject}),
	}
	if r.Stop == nil || r.Stop.Cause != results.Unfinished {
		s = append(s, gauge("run_exit_code", "The run's exit code.", float64(r.ExitCode()), prometheus.Labels{"subject": subject}))
	}
	for _, specs := range lists.GroupBy(r.Specs, func(spec results.Spec) results.Outcome { return spec.Outcome }) {
		labels := prometheus.Labels{"subject": subject, "outcome": string(specs[0].Outcome)}
		s = append(s, gauge("specs", "Specs by outcome.", float64(len(specs)), labels))
	}
	for _, b := range r.Benchmarks {
		if len(b.Samples) > 0 { // An unavailable metric is absent, not 0.
			s = append(s, benchmarkMetric(subject, &b))
		}
	}
	return s
}

// benchmarkMetric returns a gauge with the median, or a summary for a distribution. A mere lower bound becomes +Inf.
func benchmarkMetric(subject string, b *results.Benchmark) prometheus.Metric {
	name := "bench_" + b.Metric + map[string]string{stats.Seconds: "_seconds", stats.Bytes: "_bytes"}[b.Unit]
	labels := prometheus.Labels{
		"subject": subject, "scenario": b.Scenario, "variant": b.Variant,
		"nodes": strconv.Itoa(b.Nodes), "part": b.Part, "flaws": strings.Join(b.InvalidReasons, ","),
	}
	bounded := func(value float64) float64 {
		if b.Series().IsLowerBound(value) {
			return math.Inf(1)
		}
		return value
	}
	if len(b.Repeats) == 0 {
		median, _, _ := stats.Median(b.Samples)
		return gauge(name, "The median of the repeats.", bounded(median), labels)
	}
	quantiles := map[float64]float64{}
	for _, rank := range stats.Percentiles() {
		quantiles[rank.Q] = bounded(stats.Quantile(b.Samples, rank.Q))
	}
	sum := 0.0
	for _, sample := range b.Samples {
		sum += sample
	}
	desc := newDesc(name, "The samples of all repeats.", labels)
	metric, err := prometheus.NewConstSummary(desc, uint64(len(b.Samples)), sum, quantiles)
	return orInvalid(desc, metric, err)
}

// WriteOpenMetrics writes a report's metrics and spec outcomes in the OpenMetrics text format.
func WriteOpenMetrics(w io.Writer, r *results.Report) error {
	families, err := reportMetrics(r).Gather()
	if err != nil {
		return err
	}
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToOpenMetrics(w, family); err != nil {
			return err
		}
	}
	_, err = expfmt.FinalizeOpenMetrics(w)
	return err
}
