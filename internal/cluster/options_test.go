package cluster

import (
	"testing"

	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"

	"github.com/rollcall/rollcall/internal/sys/usage"
)

func TestValidateRefusesAnOptionThatTheTypeWouldIgnore(t *testing.T) {
	for _, c := range []struct {
		options Options
		refusal string
	}{
		{Options{}, ""},
		{Options{Type: Kind, NodeImage: "node", Kubelets: 100, Keep: true}, ""},
		{Options{Type: Existing, Kubeconfig: "file", Context: "name", AllowForeignPods: true, AllowDisturbance: true}, ""},
		{Options{Type: "minikube"}, `--cluster: "minikube" is not one of local, kind and existing`},
		{Options{NodeImage: "node"}, "--node-image goes with --cluster kind"},
		{Options{Type: Local, Kubelets: 2}, "--kubelets goes with --cluster kind"},
		{Options{Type: Existing, Keep: true}, "--keep goes with --cluster kind"},
		{Options{Kubeconfig: "file"}, "--kubeconfig goes with --cluster existing"},
		{Options{Type: Kind, Context: "name"}, "--context goes with --cluster existing"},
		{Options{AllowForeignPods: true}, "--allow-foreign-pods goes with --cluster existing"},
		{Options{Type: Kind, AllowDisturbance: true}, "--allow-disturbance goes with --cluster existing"},
		{Options{Type: Kind, Kubelets: -1}, "--kubelets: -1 is not from 1 to 100"},
		{Options{Type: Kind, Kubelets: 101}, "--kubelets: 101 is not from 1 to 100"},
	} {
		want := Succeed()
		if c.refusal != "" {
			want = And(MatchError(c.refusal), MatchError(usage.Is, "wrong usage"))
		}
		NewWithT(t).Expect(c.options.Validate()).To(want, "%+v", c.options)
	}
}

func TestACommandHasTheFlagsOfTheTypesThatItAccepts(t *testing.T) {
	for _, c := range []struct {
		accepts func(Capabilities) bool
		types   string
		flags   []string
	}{
		{func(can Capabilities) bool { return can.Configurable }, ": local", []string{"cluster"}},
		{func(can Capabilities) bool { return can.Dedicated }, ": local or kind", []string{"cluster", "node-image", "kubelets", "keep"}},
		{Any, ": local, kind or existing", []string{
			"cluster", "node-image", "kubelets", "keep", "kubeconfig", "context", "allow-foreign-pods", "allow-disturbance",
		}},
	} {
		g, flags := NewWithT(t), new(Options).Flags(c.accepts)
		var names []string
		flags.VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
		g.Expect(names).To(Equal(c.flags))
		g.Expect(flags.Lookup("cluster").Usage).To(HaveSuffix(c.types))
	}
}
