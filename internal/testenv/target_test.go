package testenv

import (
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/fixtures"
	"github.com/rollcall/rollcall/internal/cluster"
	"github.com/rollcall/rollcall/internal/sys/usage"
)

func TestArgsChooseTheSameTargetAgain(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		target := rapid.Make[Target]().Draw(t, "target")
		target.FeatureGates = rapid.MapOf(rapid.StringMatching(`\w+`), rapid.Bool()).Draw(t, "gates")
		var parsed Target
		if err := parsed.Flags(cluster.Any).Parse(target.Args()); err != nil {
			t.Fatal(err)
		}
		target.Cluster.Type, target.Cluster.Keep = target.Cluster.Name(), false
		NewWithT(t).Expect(parsed).To(BeComparableTo(target, cmpopts.EquateEmpty()))
	})
}

func TestTheFlagForFeatureGates(t *testing.T) {
	g := NewWithT(t)
	var target Target
	g.Expect(target.Flags(cluster.Any).Parse([]string{"--feature-gates", "A=true, B=False,", "--feature-gates=A=false,C=1"})).To(Succeed())
	g.Expect(target.FeatureGates).To(Equal(map[string]bool{"A": false, "B": false, "C": true}))
	for _, wrong := range []string{"A", "A=", "A=yes", "A=true;B=true"} {
		g.Expect(target.Flags(cluster.Any).Parse([]string{"--feature-gates", wrong})).To(MatchError(ContainSubstring("is not NAME=true or NAME=false")))
	}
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
		"--controller-arg": {ControllerArgs: []string{"-v=4"}}, "--apiserver-arg": {APIServerArgs: []string{"-v=4"}},
		"--feature-gates": {FeatureGates: map[string]bool{"A": true}}, "--race": {Race: true}, "--cover": {Cover: true},
	} {
		_, err := Target{Choice: choice, Cluster: cluster.Options{Type: cluster.Existing}}.Check(t.Context(), nil)
		NewWithT(t).Expect(err).To(And(MatchError(usage.Is, "wrong usage"), MatchError(HaveSuffix("takes no "+flag))))
	}
}
