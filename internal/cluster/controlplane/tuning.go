package controlplane

import (
	"strconv"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/sys/about"
)

// Tuning selects runtime settings and flags that trade a control plane's memory and features for speed. None apply to the subject.
type Tuning int

// The tunings.
const (
	// Balanced keeps the control plane from being the bottleneck of specs on a small machine.
	Balanced Tuning = iota
	// Fast is for benchmarks. It also turns off the API server's request limits, and keeps memory that it no longer needs.
	Fast
	// Stock keeps the components' own defaults.
	Stock
)

func (t Tuning) environment(component string) []string {
	if t == Stock {
		return nil
	}
	// Each request runs on a new, deep stack.
	settings := []string{"GOGC=400", "GODEBUG=gcshrinkstackoff=1"}
	if t == Fast { // Memory that is given back has to be faulted in again.
		settings[1] += ",madvdontneed=0"
	}
	if component != kubebin.APIServer { // The other components can't keep all threads busy, and idle threads spin.
		settings = append(settings, "GOMAXPROCS="+strconv.Itoa(max(1, about.Cores()/2)))
	}
	return settings
}

// perRequestMetrics are updated with every request or watch event. Nothing reads them.
const perRequestMetrics = "apiserver_request_duration_seconds," +
	"apiserver_request_sli_duration_seconds,apiserver_request_slo_duration_seconds," +
	"apiserver_request_filter_duration_seconds,apiserver_request_total,apiserver_response_sizes,apiserver_request_body_size_bytes," +
	"apiserver_watch_events_sizes,apiserver_watch_events_total,apiserver_admission_controller_admission_duration_seconds," +
	"apiserver_admission_step_admission_duration_seconds,apiserver_admission_step_admission_duration_seconds_summary," +
	"etcd_request_duration_seconds,etcd_requests_total,authentication_duration_seconds,authorization_duration_seconds," +
	"field_validation_request_duration_seconds"

func (t Tuning) apiServerArgs() []string {
	switch noMetrics := "--disabled-metrics=" + perRequestMetrics; t {
	case Balanced:
		return []string{noMetrics}
	case Fast:
		return []string{"--max-requests-inflight=0", "--max-mutating-requests-inflight=0", noMetrics}
	default:
		return nil
	}
}
