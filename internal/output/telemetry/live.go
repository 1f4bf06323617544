package telemetry

import (
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"

	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/results"
)

// Status is the progress of a benchmark run.
type Status struct {
	Scenario, Variant, Phase string
	Nodes                    int
	// Share is the fraction of the run that is done, and Left the estimated time for the rest.
	Share float64
	Left  time.Duration
	// Wanted and Ready count the daemon pods of the current trial.
	Wanted, Ready int
}

func (s Status) metrics() snapshot {
	trial := prometheus.Labels{"scenario": s.Scenario, "variant": s.Variant, "nodes": strconv.Itoa(s.Nodes), "phase": s.Phase}
	return snapshot{
		gauge("trial_info", "The current trial.", 1, trial),
		gauge("trial_pods_wanted", "The daemon pods that the trial's nodes should have.", float64(s.Wanted), nil),
		gauge("trial_pods_ready", "The trial's daemon pods that are Ready.", float64(s.Ready), nil),
		gauge("run_progress_ratio", "The fraction of the run that is done.", s.Share, nil),
		gauge("run_left_seconds", "The estimated time until the run ends.", s.Left.Seconds(), nil),
	}
}

// Server serves a run's results so far, its status and rollcall's own cost on /metrics. A nil *Server does nothing.
type Server struct {
	URL    string
	server *http.Server
	report atomic.Pointer[snapshot]
}

// Serve starts a metrics server on a loopback address, such as 127.0.0.1:9464 or :9464. It returns nil if address is "".
func Serve(address string, status func() Status) (*Server, error) {
	if address == "" {
		return nil, nil
	}
	host, port, err := net.SplitHostPort(address)
	if host == "" || host == "localhost" {
		host = "127.0.0.1"
	}
	if err != nil || !net.ParseIP(host).IsLoopback() {
		return nil, usage.Errorf("--metrics-addr: %q is not a loopback address with a port, such as 127.0.0.1:9464", address)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, usage.Errorf("--metrics-addr: %w", err)
	}
	s := &Server{URL: "http://" + listener.Addr().String() + "/metrics"}
	s.report.Store(&snapshot{})
	process := prometheus.NewRegistry()
	process.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	run := prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) { return append(status().metrics(), *s.report.Load()...).Gather() })
	mux := http.NewServeMux()
	mux.Handle("/metrics", promhttp.HandlerFor(prometheus.Gatherers{process, run}, promhttp.HandlerOpts{EnableOpenMetrics: true}))
	s.server = &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	go s.server.Serve(listener) //nolint:errcheck // It ends only with Close.
	return s, nil
}

// SetReport replaces the results that the server exposes with those of a report.
func (s *Server) SetReport(r *results.Report) {
	if s != nil {
		s.report.Store(new(reportMetrics(r)))
	}
}

// Close stops serving.
func (s *Server) Close() {
	if s != nil {
		_ = s.server.Close() // Nothing is left to do about a listener that won't close.
	}
}
