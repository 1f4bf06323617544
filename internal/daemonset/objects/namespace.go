package objects

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// FleetLabel marks the nodes, namespaces and other objects of one run. Its value is the name of the run's fleet.
const FleetLabel = "rollcall.test/fleet"

// Namespace builds one of a fleet's run. It admits any pod, since some use the host's network, and on someone
// else's cluster none really runs.
func Namespace(name, fleetName string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
		FleetLabel: fleetName, "pod-security.kubernetes.io/enforce": "privileged",
	}}}
}
