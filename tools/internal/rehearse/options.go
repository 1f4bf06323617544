package rehearse

import (
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rollcall/rollcall/internal/sim/autoscaler"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/testenv"
)

// DefaultPodStart is how long a new pod takes to turn Ready in a rollout.
const DefaultPodStart = time.Second

const maxNodes, maxDuration = 100_000, 24 * time.Hour

// Options holds the flags of rollcall rehearse.
type Options struct {
	Target              testenv.Target
	Out                 string
	Workload, NodesFrom string
	// Nodes is 0 for the user's own nodes.
	Nodes int
	// Roll, Label, Unlabel, Taint and ScaleDown are the changes. There may be one value in all of them together.
	Roll, Label, Unlabel, Taint, ScaleDown []string
	// On selects the nodes of any change but a rollout.
	On       string
	Rollout  RolloutOptions
	Stdin    io.Reader
	Progress io.Writer
}

// RolloutOptions holds the flags that go with --roll.
type RolloutOptions struct {
	PodStart, ClockSkew time.Duration
	DeadNodes, Project  int
	NeverReady          bool
}

// parse validates the options that need no file, and returns the change and the selector of its nodes.
func (o Options) parse() (change, labels.Selector, error) {
	given := slices.Concat(flagsOf("--roll", o.Roll), flagsOf("--label", o.Label), flagsOf("--unlabel", o.Unlabel),
		flagsOf("--taint", o.Taint), flagsOf("--scale-down", o.ScaleDown))
	selector, selectorErr := labels.Parse(o.On)
	switch {
	case o.Workload == "":
		return nil, nil, usage.Errorf("--workload is needed: make its file with kubectl get daemonsets -A -o json")
	case o.Nodes < 0 || o.Nodes > maxNodes:
		return nil, nil, usage.Errorf("--nodes: %d is not from 1 to the limit of 100,000 nodes", o.Nodes)
	case len(given) > 1:
		return nil, nil, usage.Errorf("%s and %s are two changes, and a rehearsal takes one at a time", given[0], given[1])
	case selectorErr != nil:
		return nil, nil, usage.Errorf("--on: %w", selectorErr)
	case o.On != "" && len(given) == len(o.Roll):
		return nil, nil, usage.Errorf("--on goes with --label, --unlabel, --taint or --scale-down")
	case len(o.Roll) == 0 && o.Rollout != RolloutOptions{PodStart: DefaultPodStart}:
		return nil, nil, usage.Errorf("--pod-start, --dead-nodes, --clock-skew, --never-ready and --project go with --roll")
	}
	c, err := o.change()
	return c, selector, err
}

func flagsOf(flag string, values []string) []string {
	return lists.Map(values, func(value string) string { return flag + " " + value })
}

func (o Options) change() (change, error) {
	switch {
	case len(o.Roll) > 0:
		return &rollout{name: o.Roll[0], RolloutOptions: o.Rollout}, o.Rollout.validate()
	case len(o.Label) > 0:
		key, value, found := strings.Cut(o.Label[0], "=")
		if !found {
			return nil, usage.Errorf("--label: %.80q is not KEY=VALUE", o.Label[0])
		}
		return addLabel(key, value), checkKey("--label", key, value)
	case len(o.Unlabel) > 0:
		return removeLabel(o.Unlabel[0]), checkKey("--unlabel", o.Unlabel[0], "")
	case len(o.Taint) > 0:
		taint, err := parseTaint(o.Taint[0])
		return addTaint(taint), err
	case len(o.ScaleDown) > 0:
		known := []string{string(autoscaler.ClusterAutoscaler), string(autoscaler.Karpenter)}
		if !slices.Contains(known, o.ScaleDown[0]) {
			return nil, usage.Errorf("--scale-down: there is no autoscaler %.80q; %s", o.ScaleDown[0], spelling.Hint(o.ScaleDown[0], known))
		}
		return &scaleDown{by: autoscaler.Autoscaler(o.ScaleDown[0]), onePerPool: o.On == ""}, nil
	}
	return noChange{}, nil
}

func (o RolloutOptions) validate() error {
	switch {
	case o.PodStart < 0 || o.PodStart > maxDuration:
		return usage.Errorf("--pod-start: %v is not from 0s to 24h", o.PodStart)
	case o.ClockSkew.Abs() > maxDuration:
		return usage.Errorf("--clock-skew: %v is not from -24h to 24h", o.ClockSkew)
	case o.DeadNodes < 0:
		return usage.Errorf("--dead-nodes: %d is not a number of nodes", o.DeadNodes)
	case o.Project < 0 || o.Project > maxNodes:
		return usage.Errorf("--project: %d is not from 1 to the limit of 100,000 nodes", o.Project)
	}
	return nil
}

func parseTaint(text string) (corev1.Taint, error) {
	pair, effect, _ := strings.Cut(text, ":")
	key, value, _ := strings.Cut(pair, "=")
	taint := corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)}
	if !slices.Contains([]corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}, taint.Effect) {
		return taint, usage.Errorf("--taint: %.80q is not KEY[=VALUE]:EFFECT, with the effect NoSchedule, PreferNoSchedule or NoExecute", text)
	}
	return taint, checkKey("--taint", key, value)
}

func checkKey(flag, key, value string) error {
	if problems := validation.IsQualifiedName(key); len(problems) > 0 {
		return usage.Errorf("%s: %.80q is not a valid key: %s", flag, key, problems[0])
	}
	if problems := validation.IsValidLabelValue(value); len(problems) > 0 {
		return usage.Errorf("%s: %.80q is not a valid value: %s", flag, value, problems[0])
	}
	if strings.HasPrefix(key, "rollcall.test/") {
		return usage.Errorf("%s: the keys under rollcall.test/ are rollcall's own", flag)
	}
	return nil
}
