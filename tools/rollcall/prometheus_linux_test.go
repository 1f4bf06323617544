//go:build prometheus

package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/internal/testenv/testcluster"
)

// serve runs one of Prometheus's programs on loopback until the test ends, and returns its address.
func serve(t *testing.T, names []string, args ...string) string {
	testcluster.SkipIfShort(t)
	g := NewWithT(t)
	at := slices.IndexFunc(names, func(name string) bool { _, err := exec.LookPath(name); return err == nil })
	g.Expect(at).NotTo(Equal(-1), "%s is not on PATH: apt-get install prometheus prometheus-pushgateway", names[0])
	path, _ := exec.LookPath(names[at])
	address := freeAddress(t)
	server, err := proc.Start(proc.Command{Name: names[0], Path: path, Args: append(args, "--web.listen-address="+address), Log: filepath.Join(t.TempDir(), "log")})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(server.Stop)
	g.Eventually(http.Get, "1m").WithArguments("http://" + address + "/-/ready").Should(HaveHTTPStatus(http.StatusOK))
	return address
}

func freeAddress(t *testing.T) string {
	port, release, err := proc.ReservePort()
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(release)
	return "127.0.0.1:" + strconv.Itoa(port)
}

func TestPrometheusScrapesTheRunTheGatewayAndTheFile(t *testing.T) {
	const name = "my \"controller\"/\\ {a=b}"
	g, dir, live := NewWithT(t), t.TempDir(), freeAddress(t)
	gateway := serve(t, []string{"prometheus-pushgateway", "pushgateway"}, "--persistence.file=")
	var file atomic.Pointer[[]byte]
	files := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/openmetrics-text; version=1.0.0")
		if file.Load() != nil {
			_, _ = w.Write(*file.Load())
		}
	}))
	defer files.Close()
	config := "global: {scrape_interval: 500ms}\nscrape_configs:\n"
	for job, target := range map[string]string{"live": live, "gateway": gateway, "file": files.Listener.Addr().String()} {
		config += fmt.Sprintf("- {job_name: %s, static_configs: [{targets: [%q]}]}\n", job, target)
	}
	g.Expect(os.WriteFile(filepath.Join(dir, "config.yml"), []byte(config), 0o644)).To(Succeed())
	server := serve(t, []string{"prometheus"}, "--config.file="+filepath.Join(dir, "config.yml"), "--storage.tsdb.path="+filepath.Join(dir, "data"))
	query := func(expression string) ([]byte, error) {
		response, err := http.Get("http://" + server + "/api/v1/query?query=" + url.QueryEscape(expression))
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		return io.ReadAll(response.Body)
	}
	// Prometheus takes seconds to begin, which the run must not have to outlast.
	g.Eventually(query, "1m").WithArguments(`up{job="live"}`).Should(ContainSubstring(live))

	profile := fmt.Sprintf("name: %q\ncommand: [%q, --kubeconfig=$(KUBECONFIG), --controllers=daemonset, --leader-elect=false, --secure-port=0]\n", name, wrapperScript(t, `exec "$real" "$@"`))
	g.Expect(os.WriteFile(filepath.Join(dir, "profile.yaml"), []byte(profile), 0o644)).To(Succeed())
	s := startBench(t, "--controller="+filepath.Join(dir, "profile.yaml"), "converge/1-daemonset", "resync/pod-deleted", "--metrics-addr="+live, "--pushgateway=http://"+gateway)
	wall := strconv.FormatFloat(s.metric(s.awaitReport(0), "1-daemonset wall").Samples[0], 'f', -1, 64)
	text, err := os.ReadFile(filepath.Join(s.out, "metrics.openmetrics"))
	g.Expect(err).NotTo(HaveOccurred())
	file.Store(&text)

	for _, job := range []string{"live", "gateway", "file"} {
		expression := fmt.Sprintf(`last_over_time(rollcall_bench_wall_seconds{job=%q, subject=%q, variant="1-daemonset"}[10m])`, job, name)
		g.Eventually(query, "1m").WithArguments(expression).Should(ContainSubstring(`"`+wall+`"`), job)
	}
	g.Expect(query(`rollcall_bench_latency_seconds_count{job="file"}`)).To(ContainSubstring(`"4"]`))
	g.Expect(query(`last_over_time(rollcall_trial_info{scenario="resync"}[10m])`)).To(ContainSubstring("pod-deleted"))
}
