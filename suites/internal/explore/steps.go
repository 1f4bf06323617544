package explore

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/suites/internal/harness"
	"github.com/rollcall/rollcall/suites/internal/model"
	"github.com/rollcall/rollcall/suites/internal/scenario"
)

const (
	roleLabel = "role"
	taintKey  = "dedicated"
	// lingerTime is how long a lingering pod takes to stop: longer than any scenario, and shorter than the grace period.
	lingerTime = time.Hour
)

var (
	withRole    = objects.Label(roleLabel, "agent")
	baseOptions = []objects.DaemonSetOption{objects.Lingering(), objects.Healthy(), objects.Spec(func(spec *corev1.PodSpec) {
		spec.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(1000))}
	}), func(ds *appsv1.DaemonSet) {
		metav1.SetMetaDataAnnotation(&ds.ObjectMeta, daemonset.ChangeCause, "exploring")
	}}
)

// templateOptions returns the changes to the pod template that the settings ask for.
func (p *player) templateOptions(s scenario.Settings) (options []objects.DaemonSetOption) {
	noRequests := objects.Spec(func(spec *corev1.PodSpec) { spec.Containers[0].Resources.Requests = nil })
	options = map[string][]objects.DaemonSetOption{
		"ready": {objects.Healthy(), noRequests}, "never-ready": {objects.NeverReady(), noRequests}, "lingering": {objects.Lingering(), noRequests},
		"large": {objects.Healthy(), objects.Requesting(resource.MustParse("100m"))},
	}[s.Pods]
	if s.Select != "" {
		term := objects.Term(roleLabel, corev1.NodeSelectorOpIn, "worker", "agent")
		options = append(options, objects.Spec(func(spec *corev1.PodSpec) {
			delete(spec.NodeSelector, roleLabel)
			spec.Affinity, spec.NodeName = nil, ""
			switch s.Select {
			case "selector":
				spec.NodeSelector[roleLabel] = "agent"
			case "affinity":
				spec.Affinity = objects.Required(term)
			case "preferred":
				spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
					PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 1, Preference: term}},
				}}
			case "node-name":
				spec.NodeName = p.nodeName(1)
			}
		}))
	}
	if s.Tolerate != "" {
		seconds := int64(lingerTime.Seconds())
		options = append(options, objects.Tolerating(map[string][]corev1.Toleration{
			"always": {{Key: taintKey, Operator: corev1.TolerationOpExists}},
			"timed":  {{Key: taintKey, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: &seconds}},
		}[s.Tolerate]...))
	}
	return append(options, func(ds *appsv1.DaemonSet) {
		if ds.Spec.Template.Spec.NodeName != "" { // A full node's kubelet would reject one pod after another, without end.
			noRequests(ds)
		}
	})
}

func strategyOptions(s scenario.Settings) (options []objects.DaemonSetOption) {
	switch {
	case s.MaxUnavailable != "":
		options = append(options, objects.MaxUnavailable(s.MaxUnavailable))
	case s.MaxSurge != "":
		options = append(options, objects.MaxSurge(s.MaxSurge))
	case s.OnDelete:
		options = append(options, objects.OnDelete())
	}
	if s.MinReadySeconds != nil {
		options = append(options, objects.MinReady(time.Duration(*s.MinReadySeconds)*time.Second))
	}
	if s.HistoryLimit != nil {
		options = append(options, objects.HistoryLimit(int32(*s.HistoryLimit)))
	}
	return options
}

// apply carries out a step, and reports whether it changed anything. So do the functions that it calls.
func (p *player) apply(step scenario.Step) bool {
	switch {
	case step.Do == scenario.Fault:
		p.injectFault(step)
	case step.DisruptsSubject():
		p.disruptSubject(step)
	case step.Do == scenario.CollectPods:
		return p.collectPods()
	case step.Do == scenario.AddNeighbour, step.Do == scenario.RollNeighbour, step.Do == scenario.RemoveNeighbour:
		return p.changeNeighbour(step)
	case step.Node == 0:
		return p.changeDaemonSet(step)
	default:
		return p.changeNode(step, p.nodeName(step.Node))
	}
	return true
}

func (p *player) changeDaemonSet(step scenario.Step) bool {
	switch step.Do {
	case scenario.Strategy:
		after := objects.Apply(p.ds.Object().DeepCopy(), strategyOptions(step.Settings)...)
		if p.Workload().Equivalent(p.ds.Object(), after) {
			return false
		}
		p.ds.Update("the strategy "+step.Settings.String(), strategyOptions(step.Settings)...)
	case scenario.Patch:
		return p.patch(*step.Patch)
	case scenario.Touch:
		p.ds.Update("a label", func(ds *appsv1.DaemonSet) { metav1.SetMetaDataLabel(&ds.ObjectMeta, "touched", ds.ResourceVersion) })
	case scenario.AddCondition:
		if equality.Semantic.DeepEqual(p.ds.Object().Status, appsv1.DaemonSetStatus{}) { // A CRD may reject a status without counters.
			return false
		}
		condition := appsv1.DaemonSetConditionType(fmt.Sprint("Audited", len(p.conditions)+1))
		p.ds.UpdateStatus("a condition", func(status *appsv1.DaemonSetStatus) {
			status.Conditions = append(status.Conditions, appsv1.DaemonSetCondition{Type: condition, Status: corev1.ConditionTrue})
		})
		p.conditions = append(p.conditions, condition)
	default:
		return p.changeTemplate(step)
	}
	return true
}

// patch carries out a patch step. The model knows only apps/v1, so after a change to any other field only expectations and invariants judge.
func (p *player) patch(patch []byte) bool {
	previous := daemonset.CurrentTemplate(p.ds.Object())
	name, _ := p.nextTemplate(scenario.Settings{})
	edited := p.ds.Edit(patch, name)
	if daemonset.CurrentTemplate(p.ds.Object()) != previous {
		p.previousTemplate = previous
		clear(p.undisturbed)
	}
	if edited.Unmapped && !p.beyondModel {
		p.beyondModel = true
		p.Logf("judges only expectations and invariants from here on, since apps/v1 doesn't say what that patch means")
	}
	return edited.DaemonSet != nil
}

// changeTemplate carries out the steps after which the subject may replace any pod.
func (p *player) changeTemplate(step scenario.Step) bool {
	previous := daemonset.CurrentTemplate(p.ds.Object())
	switch step.Do {
	case scenario.Recreate:
		p.recreate(step)
		previous = ""
	case scenario.RollBack:
		if p.previousTemplate == "" {
			return false
		}
		p.ds.RollBackTo(p.previousTemplate)
	case scenario.Restart:
		if p.ds.Object().Spec.Template.Annotations[daemonset.RestartedAt] != "" {
			return false
		}
		p.ds.Update("the annotation of kubectl rollout restart", func(ds *appsv1.DaemonSet) {
			metav1.SetMetaDataAnnotation(&ds.Spec.Template.ObjectMeta, daemonset.RestartedAt, "2000-01-01T00:00:00Z")
		})
	default:
		name, options := p.nextTemplate(step.Settings)
		p.ds.UpdateTemplate(name, options...)
	}
	p.previousTemplate = previous
	clear(p.undisturbed)
	return true
}

// nextTemplate returns the name and the options of a new template. The DaemonSet starts with v1.
func (p *player) nextTemplate(s scenario.Settings) (name string, options []objects.DaemonSetOption) {
	p.updates++
	notRestarted := func(ds *appsv1.DaemonSet) { delete(ds.Spec.Template.Annotations, daemonset.RestartedAt) }
	return fmt.Sprint("v", p.updates+1), append(p.templateOptions(s), notRestarted)
}

// recreate deletes the DaemonSet, and creates it again: as it was, or with a new template.
func (p *player) recreate(step scenario.Step) {
	old := p.ds
	spec := *old.Object().Spec.DeepCopy()
	old.Delete(map[string]metav1.DeletionPropagation{
		"background": metav1.DeletePropagationBackground, "foreground": metav1.DeletePropagationForeground, "orphan": metav1.DeletePropagationOrphan,
	}[cmp.Or(step.How, "background")])
	removed := func() bool { return p.IsRemoved(old.Object()) }
	if step.How == "foreground" && !p.HappensWithin(2*time.Second, removed) { // A lingering pod blocks the deletion.
		old.Delete(metav1.DeletePropagationBackground)
	}
	p.WaitForCluster("the removal of the DaemonSet", removed)
	p.conditions = nil
	p.stall.createdAtStall = 0
	p.inherited = map[types.UID]bool{}
	for _, pod := range p.Pods() {
		p.inherited[pod.UID] = true
	}
	options := append(slices.Clip(baseOptions), func(ds *appsv1.DaemonSet) { ds.Spec = spec })
	if step.Settings != (scenario.Settings{}) {
		name, changes := p.nextTemplate(step.Settings)
		options = slices.Concat(options, changes, []objects.DaemonSetOption{objects.Template(name)})
	}
	p.ds = p.CreateDaemonSet(options...)
}

// changeNeighbour carries out a step on the second DaemonSet, of which a scenario has at most one. In the other namespace it has the
// name and the selector of the first. In the same namespace it has a longer name, and a selector of its own.
func (p *player) changeNeighbour(step scenario.Step) bool {
	switch exists := len(p.daemonSets()) > 1; {
	case step.Do == scenario.AddNeighbour && p.neighbour == nil && step.In == scenario.OtherNamespace:
		p.neighbour = p.CreateDaemonSet(append(slices.Clip(baseOptions), objects.InNamespace(p.SecondNamespace()))...)
	case step.Do == scenario.AddNeighbour && p.neighbour == nil:
		p.neighbour = p.CreateDaemonSet(append(slices.Clip(baseOptions), objects.Name("daemon-neighbour"), objects.App("neighbour"))...)
	case step.Do == scenario.RollNeighbour && exists:
		p.neighbourUpdates++
		p.neighbour.UpdateTemplate(fmt.Sprint("v", p.neighbourUpdates+1), p.templateOptions(step.Settings)...)
	case step.Do == scenario.RemoveNeighbour && exists:
		p.neighbour.Delete(metav1.DeletePropagationBackground)
	default:
		return false
	}
	return true
}

// harmlessKinds lists the steps on a node that give the subject no reason to delete the node's pod.
var harmlessKinds = []scenario.Kind{
	scenario.Label, scenario.Relabel, scenario.Untaint, scenario.Cordon, scenario.Uncordon, scenario.NotReady,
	scenario.StopKubelet, scenario.StartKubelet, scenario.Clock, scenario.FillNode, scenario.FreeNode, scenario.ForeignPod, scenario.StrayPod,
	scenario.BreakPod, scenario.CrashPod, scenario.HealPod, scenario.LingerPod, scenario.HoldPod, scenario.ReleasePods,
}

// nodeUpdate returns the changes for a step that only updates a Node object, and nil for any other step.
func nodeUpdate(step scenario.Step) []objects.NodeOption {
	uncordon := []objects.NodeOption{objects.Untaint(corev1.TaintNodeUnschedulable), func(n *corev1.Node) { n.Spec.Unschedulable = false }}
	return map[scenario.Kind][]objects.NodeOption{
		scenario.Label: {withRole}, scenario.Unlabel: {objects.Unlabel(roleLabel)},
		scenario.Relabel: {func(n *corev1.Node) { n.Labels["rack"] = n.ResourceVersion }},
		scenario.Taint:   {objects.Untaint(taintKey), objects.Taint(taintKey, corev1.TaintEffect(step.Effect))},
		scenario.Untaint: {objects.Untaint(taintKey)}, scenario.Clock: {objects.Clock(step.ClockOffset())},
		scenario.Cordon: append(slices.Clip(uncordon), objects.Cordon()), scenario.Uncordon: uncordon,
		scenario.StopKubelet: {objects.StopKubelet()}, scenario.StartKubelet: {objects.StartKubelet()},
	}[step.Do]
}

// changeNode carries out a step on a node or on the node's pods.
func (p *player) changeNode(step scenario.Step, name string) bool {
	node := p.NodesByName()[name]
	if (node == nil) != (step.Do == scenario.AddNode) {
		return false
	}
	if !slices.Contains(harmlessKinds, step.Do) && step.Effect != string(corev1.TaintEffectNoSchedule) {
		delete(p.undisturbed, name)
	}
	p.clockAhead = max(p.clockAhead, step.ClockOffset())
	update := nodeUpdate(step)
	switch {
	case step.Do == scenario.AddNode && step.Effect != "":
		p.CreateNamedNode(name, withRole, objects.Taint(taintKey, corev1.TaintEffect(step.Effect)))
	case step.Do == scenario.AddNode:
		p.CreateNamedNode(name, withRole)
	case step.Do == scenario.RemoveNode:
		p.DeleteNode(name)
		p.podGCIsLate = step.PodGC != ""
		p.runPodGC()
	case step.Do == scenario.NotReady && node.Status.Conditions[0].Status == corev1.ConditionTrue:
		p.SetNodeReadyCondition(name, corev1.ConditionFalse, "the container runtime is down")
	case step.Do == scenario.NotReady, update != nil && equality.Semantic.DeepEqual(node, objects.Changed(node, update...)):
		return false
	case update != nil:
		p.UpdateNode(name, update...)
	case step.Do == scenario.ReleasePods:
		return p.releasePods(name)
	case step.Do == scenario.FillNode, step.Do == scenario.FreeNode, step.Do == scenario.ForeignPod:
		return p.changeForeignPod(step.Do, node)
	default:
		return p.changePod(step, p.ds.Pods().On(name).Live())
	}
	return true
}

// changeForeignPod creates or deletes a pod that the DaemonSet doesn't own.
func (p *player) changeForeignPod(kind scenario.Kind, node *corev1.Node) bool {
	pod := objects.Pod(model.FillerName(node.Name), node.Name)
	if kind == scenario.ForeignPod {
		pod.Name = "foreign-" + node.Name
		// The stored workload may have no selector to copy.
		pod.Labels = objects.DaemonSet("daemon", p.NodePool()).Spec.Selector.MatchLabels
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID, Controller: new(true)}}
	} else {
		pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: *node.Status.Allocatable.Cpu()}
	}
	pods := p.Pods()
	i := slices.IndexFunc(pods, func(other *corev1.Pod) bool { return other.Name == pod.Name })
	switch {
	case (i >= 0) != (kind == scenario.FreeNode):
		return false
	case i >= 0:
		p.DeletePod(pods[i], harness.NoGracePeriod)
		p.WaitForPodsRemoved(pods[i])
	default:
		p.CreatePod(pod)
	}
	return true
}

// podBehaviours maps a kind of step to the simulated behaviour that it gives a pod.
var podBehaviours = map[scenario.Kind]script.Behaviour{
	scenario.FailPod: script.Fail, scenario.FinishPod: script.Succeed,
	scenario.BreakPod: script.NeverReady, scenario.CrashPod: script.Crash, scenario.HealPod: script.Ready,
}

// changePod carries out a step on the newest of a node's live pods.
func (p *player) changePod(step scenario.Step, live harness.Pods) bool {
	if len(live) == 0 {
		return false
	}
	pod := live[len(live)-1]
	switch step.Do {
	case scenario.DeletePod:
		p.forceDeleted[pod.UID] = pod.Spec.NodeName == "" // An unbound pod gets no grace period, even if it starts meanwhile.
		p.DeletePod(pod, harness.DefaultGracePeriod)
	case scenario.CopyPod:
		p.duplicates[p.CreatePod(p.DuplicateOf(pod)).UID] = true
	case scenario.StrayPod:
		stray := p.DuplicateOf(pod)
		stray.Namespace, stray.OwnerReferences = p.SecondNamespace(), append(stray.OwnerReferences, objects.UnknownOwner(p.NodePool()))
		p.CreatePod(stray)
	case scenario.DisownPod:
		if _, selected := pod.Labels[objects.AppLabel]; !selected {
			return false
		}
		p.UpdatePodMetadata(pod, "takes the selected label off", func(meta *metav1.ObjectMeta) { delete(meta.Labels, objects.AppLabel) })
	case scenario.HoldPod:
		if len(pod.Finalizers) > 0 {
			return false
		}
		p.UpdatePodMetadata(pod, "puts a finalizer on", func(meta *metav1.ObjectMeta) { meta.Finalizers = []string{harness.Finalizer} })
	case scenario.LingerPod:
		return p.changeScript(pod, "makes termination take an hour for", func(s *script.Pod) { s.Stop.Duration = lingerTime })
	default:
		behaviour := podBehaviours[step.Do]
		if behaviour == script.Fail || behaviour == script.Succeed {
			p.finishedOn[step.Node]++
			p.finished[pod.UID] = true
		}
		return p.changeScript(pod, fmt.Sprintf("sets the state %q for", behaviour), func(s *script.Pod) { s.Behaviour = behaviour })
	}
	return true
}

// changeScript changes the annotation that tells the simulated kubelet what a pod does.
func (p *player) changeScript(pod *corev1.Pod, what string, change func(*script.Pod)) bool {
	before, _, _ := script.Read[script.Pod](p.LatestPod(pod).Annotations) // Only rollcall writes it.
	after := before
	change(&after)
	if after != before {
		p.SetPodScript(pod, what, after)
	}
	return after != before
}

// releasePods undoes linger-pod and hold-pod for all pods of a node.
func (p *player) releasePods(node string) (changed bool) {
	for _, pod := range p.Pods().On(node) {
		changed = p.changeScript(pod, "releases", func(s *script.Pod) { s.Stop.Duration = 0 }) || changed
		if len(p.LatestPod(pod).Finalizers) > 0 {
			p.UpdatePodMetadata(pod, "takes the finalizer off", func(meta *metav1.ObjectMeta) { meta.Finalizers = nil })
			changed = true
		}
	}
	return changed
}
