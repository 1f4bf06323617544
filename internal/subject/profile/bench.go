package profile

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/usage"
)

// ForBench returns a copy of the profile as benchmarks start it. qps is the rate limit that the user asked for, or 0.
func (p *Profile) ForBench(qps int) (*Profile, error) {
	const limit, burst = "$(SUBJECT_QPS)", "$(SUBJECT_BURST)"
	bench, measured := *cmp.Or(p.Bench, &Bench{}), *p
	settable := slices.ContainsFunc(bench.Args, func(arg string) bool { return strings.Contains(arg, limit) })
	if qps > 0 && !settable {
		return nil, usage.Errorf("--subject-qps: the rate limit of %s can't be set; a profile takes it as %s in bench.args", p.Name, limit)
	}
	if settable {
		measured.QPS = cmp.Or(qps, p.QPS, 5000)
	}
	// The burst is 1.5 times the rate, as in kube-controller-manager's defaults of 20 and 30.
	fill := strings.NewReplacer(limit, strconv.Itoa(measured.QPS), burst, strconv.Itoa(measured.QPS*3/2))
	for _, arg := range bench.Args {
		measured.ExtraArgs = append(measured.ExtraArgs, fill.Replace(arg))
	}
	measured.Bench, measured.Metrics = &bench, cmp.Or(bench.Metrics, p.Metrics)
	return &measured, nil
}
