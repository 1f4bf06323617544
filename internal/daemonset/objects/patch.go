package objects

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset/workload"
)

// MergePatch returns the JSON merge patch that turns before into after.
func MergePatch(before, after metav1.Object) ([]byte, error) {
	return workload.MergePatch(before, after)
}
