package telemetry

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/sys/stats"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/results"
)

func report() *results.Report {
	return &results.Report{
		Subject: results.Subject{Name: "mine", Version: "v1"},
		Specs:   []results.Spec{{Outcome: results.Pass}, {Outcome: results.Pass}},
		Benchmarks: []results.Benchmark{
			{Metric: "memory", Unit: stats.Bytes, Samples: []float64{1, 2, 9}},
			{Metric: "stall", Unit: stats.Seconds, Samples: []float64{5}, AtLeast: []int{0}},
			{Metric: "latency", Unit: stats.Seconds, Samples: []float64{1, 2, 3}, Repeats: []int{3}},
			{Metric: "unavailable"},
		},
	}
}

func TestWriteOpenMetrics(t *testing.T) {
	g := NewWithT(t)
	var text strings.Builder
	g.Expect(WriteOpenMetrics(&text, report())).To(Succeed())
	for _, line := range []string{
		`rollcall_specs\{outcome="pass",subject="mine"\} 2.0`,
		`rollcall_run_exit_code\{subject="mine"\} .*`,
		`rollcall_bench_memory_bytes\{flaws="",nodes="0",part="",scenario="",subject="mine",variant=""\} 2.0`,
		`rollcall_bench_stall_seconds\{.*\} \+Inf`,
		`rollcall_bench_latency_seconds\{.*quantile="0.5"\} 2.0`,
		`rollcall_bench_latency_seconds_sum\{.*\} 6.0`,
		`# EOF`,
	} {
		g.Expect(text.String()).To(MatchRegexp(`(?m)^` + line + `$`))
	}
	g.Expect(text.String()).NotTo(ContainSubstring("unavailable"))
}

func TestAScrapeHasTheStatusAndTheLatestReport(t *testing.T) {
	g := NewWithT(t)
	live, err := Serve("127.0.0.1:0", func() Status { return Status{Ready: 3} })
	g.Expect(err).NotTo(HaveOccurred())
	defer live.Close()
	scrape := func() ([]byte, error) {
		response, err := http.Get(live.URL)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		return io.ReadAll(response.Body)
	}
	g.Expect(scrape()).To(And(ContainSubstring("rollcall_trial_pods_ready 3"), Not(ContainSubstring("rollcall_bench_"))))
	live.SetReport(report())
	g.Expect(scrape()).To(And(ContainSubstring("rollcall_bench_memory_bytes"), ContainSubstring("process_cpu_seconds_total")))
}

func TestBadAddressesAreUsageErrors(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Serve("", nil)).To(BeNil())
	for _, address := range []string{"9464", "127.0.0.1", "not an address:0"} {
		g.Expect(Serve(address, nil)).Error().To(Satisfy(usage.Is), address)
	}
	g.Expect(ParseGateway("")).To(BeZero())
	for _, text := range []string{"127.0.0.1:9091", "ftp://127.0.0.1", "http://"} {
		g.Expect(ParseGateway(text)).Error().To(Satisfy(usage.Is), text)
	}
}

func TestPushSendsCredentialsAndKeepsThemOutOfErrors(t *testing.T) {
	g := NewWithT(t)
	requests := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		requests <- strings.Join([]string{r.Method, r.URL.Path, user, password}, " ")
		w.WriteHeader(http.StatusForbidden)
	}))
	defer server.Close()
	gateway, err := ParseGateway("http://me:swordfish@" + server.Listener.Addr().String())
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(gateway.Push(t.Context(), report())).To(MatchError(And(ContainSubstring("403"), Not(ContainSubstring("swordfish")))))
	g.Expect(requests).To(Receive(MatchRegexp(`^PUT /metrics/job/rollcall/instance.* me swordfish$`)))
}
