package kubebin

import (
	"fmt"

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

// Skew says so if Kubernetes doesn't support a subject on an API server, and is "" otherwise. Its policy is about
// kube-controller-manager, which may be one minor release older and never newer.
func Skew(name, subject, server string) string {
	own, ownErr := version.ParseGeneric(subject)
	theirs, theirErr := version.ParseGeneric(server)
	if name != ControllerManager || ownErr != nil || theirErr != nil || own.Minor() == theirs.Minor() || own.Minor()+1 == theirs.Minor() {
		return ""
	}
	return fmt.Sprintf("%s %s runs on the API server %s, a version skew that Kubernetes doesn't support", name, subject, server)
}
