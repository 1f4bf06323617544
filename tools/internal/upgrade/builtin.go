package upgrade

import (
	_ "embed"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/sim/bulk"
)

//go:embed builtin.yaml
var builtInYAML []byte

// builtInWorkload returns the DaemonSets that are used if the user gives none.
func builtInWorkload() (daemonSets []*appsv1.DaemonSet) {
	var entries []struct {
		Name string
		Spec corev1.PodSpec
	}
	utilruntime.Must(yaml.UnmarshalStrict(builtInYAML, &entries))
	for _, entry := range entries {
		ds := bulk.NewDaemonSet(entry.Name)
		ds.Spec.Template.Spec = entry.Spec
		daemonSets = append(daemonSets, ds)
	}
	return daemonSets
}
