package kubebin

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

// Newer reports whether version a is newer than version b. A version that can't be parsed counts as the oldest.
func Newer(a, b string) bool {
	first, err := version.ParseGeneric(a)
	if err != nil {
		return false
	}
	second, err := version.ParseGeneric(b)
	return err != nil || first.GreaterThan(second)
}

// MinorsApart returns how many minor releases version b is ahead of version a, or 0 if either can't be parsed.
func MinorsApart(a, b string) int {
	first, firstErr := version.ParseGeneric(a)
	second, secondErr := version.ParseGeneric(b)
	if firstErr != nil || secondErr != nil {
		return 0
	}
	return int(second.Minor()) - int(first.Minor())
}

// Skew returns a warning if a subject's version breaks Kubernetes' version skew policy on an API server, and otherwise "".
// The policy covers only kube-controller-manager, which may be one minor release older and never newer.
func Skew(name, subject, server string) string {
	apart := MinorsApart(subject, server)
	switch {
	case name != ControllerManager || apart == 0 || apart == 1:
		return ""
	case strings.HasPrefix(subject, "v0.0.0"): // A plain go build reports this version.
		return fmt.Sprintf("%s %s names no release, so its version skew from the API server %s is unknown; choose that with --kubernetes",
			name, subject, server)
	}
	return fmt.Sprintf("%s %s runs on the API server %s, a version skew that Kubernetes doesn't support", name, subject, server)
}
