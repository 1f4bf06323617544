package harness

import (
	"context"
	"slices"

	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sys/logfile"
	"github.com/rollcall/rollcall/internal/sys/secret"
)

// keep writes the objects of a spec that failed under --debug, since they stay on the cluster only until the run ends.
func (t *T) keep(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, clusterLimit)
	defer cancel()
	var text []byte
	for _, resource := range []history.Resource{history.DaemonSets, history.Revisions, history.Pods, history.Nodes} {
		objects, _, err := list(ctx, t.mirror.sources[resource])
		if err != nil {
			return err
		}
		for _, object := range slices.DeleteFunc(objects, t.ofSentinel) {
			typed := object.(kruntime.Object)
			if kinds, _, err := scheme.Scheme.ObjectKinds(typed); err == nil {
				typed.GetObjectKind().SetGroupVersionKind(kinds[0])
			}
			object.SetManagedFields(nil)
			document, err := yaml.Marshal(secret.Masked(object))
			if err != nil {
				return err
			}
			text = slices.Concat(text, []byte("---\n"), document)
		}
	}
	return logfile.Save(t.job.Objects, text)
}
