package kubebin

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

// Newer reports whether one version is above another. One that can't be read is the oldest.
func Newer(a, b string) bool {
	first, err := version.ParseGeneric(a)
	if err != nil {
		return false
	}
	second, err := version.ParseGeneric(b)
	return err != nil || first.GreaterThan(second)
}

// MinorsApart is how many minor releases the second version is ahead of the first, or 0 if one can't be read.
func MinorsApart(a, b string) int {
	first, firstErr := version.ParseGeneric(a)
	second, secondErr := version.ParseGeneric(b)
	if firstErr != nil || secondErr != nil {
		return 0
	}
	return int(second.Minor()) - int(first.Minor())
}

// Skew says so if Kubernetes doesn't support a subject on an API server, and is "" otherwise. Its policy is about
// kube-controller-manager, which may be one minor release older and never newer.
func Skew(name, subject, server string) string {
	apart := MinorsApart(subject, server)
	switch {
	case name != ControllerManager || apart == 0 || apart == 1:
		return ""
	case strings.HasPrefix(subject, "v0.0.0"): // What go build gives.
		return fmt.Sprintf("%s %s names no release, so its version skew from the API server %s is unknown; choose that with --kubernetes", name, subject, server)
	}
	return fmt.Sprintf("%s %s runs on the API server %s, a version skew that Kubernetes doesn't support", name, subject, server)
}
