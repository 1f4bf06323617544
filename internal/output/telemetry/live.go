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

	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/results"
)

// Status is where a run stands.
type Status struct {
	Scenario, Variant, Phase string
	Nodes                    int
	// Share is how much of the run is done.
	Share float64
	Left  time.Duration
	// Wanted and Ready count the daemon pods of the trial under way.
	Wanted, Ready int
}

// Live serves the figures so far, the status and rollcall's own cost. A nil one does nothing.
type Live struct {
	// URL is where.
	URL     string
	server  *http.Server
	status  func() Status
	figures atomic.Pointer[snapshot]
}

// Serve listens on a loopback address, such as 127.0.0.1:9464 or :9464. For "" it returns nil.
func Serve(address string, status func() Status) (*Live, error) {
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
	l := &Live{URL: "http://" + listener.Addr().String() + "/metrics", status: status}
	l.figures.Store(&snapshot{})
	registry, mux := prometheus.NewRegistry(), http.NewServeMux()
	registry.MustRegister(l, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{EnableOpenMetrics: true}))
	l.server = &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	go l.server.Serve(listener) //nolint:errcheck // It ends only with Close.
	return l, nil
}

// Show replaces the figures.
func (l *Live) Show(r *results.Report) {
	if l != nil {
		l.figures.Store(new(snapshotOf(r)))
	}
}

// Describe leaves the metrics unchecked, since their names follow the report.
func (*Live) Describe(chan<- *prometheus.Desc) {}

// Collect is for the registry.
func (l *Live) Collect(out chan<- prometheus.Metric) {
	s := l.status()
	l.figures.Load().Collect(out)
	snapshot{
		gauge("trial_info", "The trial under way.", 1, prometheus.Labels{"scenario": s.Scenario, "variant": s.Variant, "nodes": strconv.Itoa(s.Nodes), "phase": s.Phase}),
		gauge("trial_pods_wanted", "The daemon pods that the trial's nodes should have.", float64(s.Wanted), nil),
		gauge("trial_pods_ready", "Those that are Ready.", float64(s.Ready), nil),
		gauge("run_progress_ratio", "How much of the run is done.", s.Share, nil),
		gauge("run_left_seconds", "About how long the rest will take.", s.Left.Seconds(), nil),
	}.Collect(out)
}

// Close stops serving.
func (l *Live) Close() {
	if l != nil {
		_ = l.server.Close() // Nothing is left to do about a listener that won't close.
	}
}
