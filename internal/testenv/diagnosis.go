package testenv

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/proc/meter"
	"github.com/rollcall/rollcall/internal/sys/terminal"
	"github.com/rollcall/rollcall/results"
)

const (
	// A subject that has given no pod is diagnosed after diagnosisDelay, and given up on after twice that if the cause is definite.
	diagnosisDelay = ResponseTimeout / 3
	// busyCPU is how much CPU time a subject that is still starting uses at least, within diagnosisDelay.
	busyCPU = diagnosisDelay / 100
	// maxProbes is how many denials may be those of a subject that only looks for optional kinds and rights, and then goes on.
	maxProbes = 3
)

// diagnosis says why a subject has created no pod, and what to change. It is zero if nothing explains that.
type diagnosis struct {
	cause, remedy string
	// definite is false if the subject may only be slow.
	definite bool
}

func (d diagnosis) String() string { return d.cause + ". " + d.remedy + "." }

// diagnose finds the first step at which a subject got stuck. workload is the kind that it should reconcile.
func diagnose(c tap.Contact, missing []results.Rule, workload string) diagnosis {
	seesAll := slices.Contains(c.WorkloadScopes, tap.Scope{})
	persists := !seesAll || c.Denied > maxProbes
	switch {
	case c.CreatedPod:
		return diagnosis{}
	case c.Connections == 0:
		return diagnosis{cause: "it never connected to the API server",
			remedy: "Give it the kubeconfig: its path is in the variable KUBECONFIG, and a profile's command can have --kubeconfig=$(KUBECONFIG)"}
	case c.Requests+c.Unauthorized == 0:
		return diagnosis{"it connected, but failed the TLS handshake (" + cmp.Or(c.HandshakeError, "it hung up, or sent no request") + ")",
			"Make it use HTTPS, and trust the certificate-authority-data of its kubeconfig", true}
	case c.Unauthorized > 0 && !seesAll:
		return diagnosis{"it was refused as unauthorized (401)", "Make it send the token of its kubeconfig, as a bearer token", true}
	case len(missing) > 0:
		return diagnosis{"it was refused as forbidden (403)",
			"Give its serviceAccount the RBAC rule " + strings.Join(lists.Map(missing, results.Rule.String), " and "), persists}
	case c.Lease.Name != "" && !c.HoldsLease:
		return diagnosis{fmt.Sprintf("it waits for the lease %v (%s)", c.Lease, cmp.Or(c.LeaseRejection, "which it has not tried to take")),
			"Turn its leader election off, or put the lease's namespace under manifests, and leave the lease itself out", true}
	case c.PodRejection != "":
		return diagnosis{"the API server rejects its pods (" + c.PodRejection + ")", "Correct the pods that it builds", true}
	case len(c.WorkloadScopes) > 0 && !seesAll:
		return diagnosis{"it watches " + workload + " only " + strings.Join(lists.Map(c.WorkloadScopes, describeScope), " and "),
			"Make it watch all namespaces, since each spec has its own; a label that it selects by goes under workload.base", true}
	case len(c.NotServed) > 0:
		return diagnosis{"it lists a kind that doesn't exist: the API server doesn't serve " + strings.Join(c.NotServed, " or "),
			"List that kind's CRD under manifests, or choose a release that has it with --kubernetes", persists}
	case !seesAll:
		return diagnosis{cause: "it has connected, but never listed or watched " + workload,
			remedy: "If it reconciles another kind, name that under workload; if it waits for a CRD, list that under manifests"}
	}
	return diagnosis{}
}

func describeScope(s tap.Scope) string {
	var parts []string
	if s.Namespace != "" {
		parts = append(parts, "in the namespace "+s.Namespace)
	}
	if s.Selector != "" {
		parts = append(parts, "with the selector "+s.Selector)
	}
	return strings.Join(parts, " ")
}

func (c *Copy) diagnose() diagnosis {
	if c.Tap == nil {
		return diagnosis{}
	}
	var missing []results.Rule
	c.env.run.change(func(report *results.Report) { missing = slices.Clone(report.MissingRules) })
	return diagnose(c.Tap.Contact(), missing, c.env.workloadName)
}

// withDiagnosis adds to what has happened to the subject why it may have happened.
func (c *Copy) withDiagnosis(reason string) string {
	if d := c.diagnose(); d.cause != "" {
		return fmt.Sprintf("%s\nSo far, %v", reason, d)
	}
	return reason
}

// DiagnoseStart tells the user why a subject that has just been started creates no pod, unless ctx ends first. If it is then still stuck
// at a step that won't pass by itself, DiagnoseStart aborts the job.
func (e *Environment) DiagnoseStart(ctx context.Context, tell func(string)) {
	subject := e.MainCopy()
	sample := func() (_ diagnosis, cpu time.Duration) {
		select {
		case <-time.After(diagnosisDelay):
		case <-ctx.Done():
			return diagnosis{}, 0
		}
		table, _ := meter.ListProcesses() // A subject that can't be measured counts as idle.
		return subject.diagnose(), e.Replicas.In(table).CPU()
	}
	first, cpuBefore := sample()
	if first.cause != "" {
		tell(terminal.Sanitize(fmt.Sprintf("note: the subject has created no pod yet: %v", first)))
	}
	second, cpu := sample()
	idle := e.Tap.Connections() == 0 && cpu-cpuBefore < busyCPU
	patient := e.run.job.Debug || e.target.Subject.Profile().PollingPeriod() > 0
	if second.cause != "" && second.cause == first.cause && (second.definite || idle) && !patient {
		e.Attempt.Abort(subject.Unresponsive("does not reconcile", fmt.Sprintf("a plain DaemonSet got no pod within %v", 2*diagnosisDelay)))
	}
}
