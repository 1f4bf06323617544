package testenv

import (
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/fixtures"
	"github.com/rollcall/rollcall/internal/cluster"
	"github.com/rollcall/rollcall/internal/sys/usage"
)

func TestArgsChooseTheSameTargetAgain(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		target := rapid.Make[Target]().Draw(t, "target")
		var parsed Target
		if err := parsed.Flags(cluster.Any).Parse(target.Args()); err != nil {
			t.Fatal(err)
		}
		target.Cluster.Type, target.Cluster.Keep = target.Cluster.Name(), false
		NewWithT(t).Expect(parsed).To(Equal(target))
	})
}

func TestArgsLeaveOutTheDefaults(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Target{Cluster: cluster.Options{Type: cluster.Local}}.Args()).To(BeEmpty())
	target := Target{Cluster: cluster.Options{Type: cluster.Existing, AllowDisturbance: true}}.WithController("1.30")
	g.Expect(target.Args()).To(Equal([]string{"--controller", "1.30", "--cluster", "existing", "--allow-disturbance"}))
}

func TestASharedClusterTakesNoSubject(t *testing.T) {
	for flag, choice := range map[string]fixtures.Choice{
		"--controller": {Controller: "1.30"}, "--kubernetes": {Kubernetes: "1.30"}, "--binaries": {Binaries: "bin"},
	} {
		err := Target{Choice: choice, Cluster: cluster.Options{Type: cluster.Existing}}.Check(t.Context(), nil)
		NewWithT(t).Expect(err).To(And(MatchError(usage.Is, "wrong usage"), MatchError(HaveSuffix("takes no "+flag))))
	}
}
