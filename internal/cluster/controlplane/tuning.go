package controlplane

import (
	"runtime"
	"strconv"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
)

// Tuning is how much memory and generality a control plane gives up for speed. It never touches the subject.
type Tuning int

// The tunings.
const (
	// Brisk keeps the control plane from being the bottleneck of specs on a small machine.
	Brisk Tuning = iota
	// Fast is for benchmarks.
	Fast
	// Stock has the programs' own defaults.
	Stock
)

func (t Tuning) environment(component string) []string {
	switch t {
	case Stock:
		return nil
	case Brisk:
		return []string{"GOGC=400"}
	case Fast:
	}
	// Each request runs on a new, deep stack, and memory that is given back has to be faulted in again.
	settings := []string{"GOGC=400", "GODEBUG=gcshrinkstackoff=1,madvdontneed=0"}
	if component != kubebin.APIServer { // Threads that it can't keep busy would only spin.
		settings = append(settings, "GOMAXPROCS="+strconv.Itoa(max(1, runtime.GOMAXPROCS(0)/2)))
	}
	return settings
}

// perRequestMetrics are updated with every request or watch event. Nothing reads them.
const perRequestMetrics = "apiserver_request_duration_seconds,apiserver_request_sli_duration_seconds,apiserver_request_slo_duration_seconds," +
	"apiserver_request_filter_duration_seconds,apiserver_request_total,apiserver_response_sizes,apiserver_request_body_size_bytes," +
	"apiserver_watch_events_sizes,apiserver_watch_events_total,apiserver_admission_controller_admission_duration_seconds," +
	"apiserver_admission_step_admission_duration_seconds,apiserver_admission_step_admission_duration_seconds_summary," +
	"etcd_request_duration_seconds,etcd_requests_total,authentication_duration_seconds,authorization_duration_seconds," +
	"field_validation_request_duration_seconds"

func (t Tuning) apiServerArgs() []string {
	if t != Fast {
		return nil
	}
	return []string{"--max-requests-inflight=0", "--max-mutating-requests-inflight=0", "--disabled-metrics=" + perRequestMetrics}
}
