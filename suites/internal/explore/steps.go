package explore

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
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
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/subject/launch"
	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/suites/internal/harness"
	"github.com/rollcall/rollcall/suites/internal/model"
	"github.com/rollcall/rollcall/suites/internal/scenario"
)

const (
	roleLabel = "role"
	taintKey  = "dedicated"
	// lingering is longer than any scenario, and shorter than the grace period.
	lingering = time.Hour
)

var (
	labelled     = objects.Label(roleLabel, "agent")
	baseTemplate = []objects.DaemonSetOption{objects.Lingering(), objects.Healthy(), objects.Spec(func(spec *corev1.PodSpec) {
		spec.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(1000))}
	}), func(ds *appsv1.DaemonSet) {
		metav1.SetMetaDataAnnotation(&ds.ObjectMeta, daemonset.ChangeCause, "exploring")
	}}
)

func (p *player) template(s scenario.Settings) (options []objects.DaemonSetOption) {
	small := objects.Spec(func(spec *corev1.PodSpec) { spec.Containers[0].Resources.Requests = nil })
	options = map[string][]objects.DaemonSetOption{
		"ready": {objects.Healthy(), small}, "never-ready": {objects.NeverReady(), small}, "lingering": {objects.Lingering(), small},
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
		options = append(options, objects.Tolerating(map[string][]corev1.Toleration{
			"always": {{Key: taintKey, Operator: corev1.TolerationOpExists}},
			"timed":  {{Key: taintKey, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(lingering.Seconds()))}},
		}[s.Tolerate]...))
	}
	return append(options, func(ds *appsv1.DaemonSet) {
		if ds.Spec.Template.Spec.NodeName != "" { // A full node's kubelet would refuse one pod after another, for ever.
			small(ds)
		}
	})
}

func strategy(s scenario.Settings) (options []objects.DaemonSetOption) {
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

// take reports whether the step changed anything.
func (p *player) take(step scenario.Step) bool {
	switch {
	case step.Do == scenario.Fault:
		p.inject(step)
	case step.DisruptsSubject():
		p.disturb(step)
	case step.Node == 0:
		return p.changeSet(step)
	default:
		return p.changeNode(step, p.nodeName(step.Node))
	}
	return true
}

func (p *player) changeSet(step scenario.Step) bool {
	current := daemonset.CurrentTemplate(p.set.Object())
	switch step.Do {
	case scenario.Strategy:
		after := p.set.Object().DeepCopy()
		for _, option := range strategy(step.Settings) {
			option(after)
		}
		if p.Workload().Equivalent(p.set.Object(), after) {
			return false
		}
		p.set.Update("the strategy "+step.Settings.String(), strategy(step.Settings)...)
		return true
	case scenario.Touch:
		p.set.Update("a label", func(ds *appsv1.DaemonSet) { metav1.SetMetaDataLabel(&ds.ObjectMeta, "touched", ds.ResourceVersion) })
		return true
	case scenario.AddCondition:
		if equality.Semantic.DeepEqual(p.set.Object().Status, appsv1.DaemonSetStatus{}) { // A CRD may refuse a status without counters.
			return false
		}
		theirs := appsv1.DaemonSetConditionType(fmt.Sprint("Audited", len(p.conditions)+1))
		p.set.UpdateStatus("a condition", func(status *appsv1.DaemonSetStatus) {
			status.Conditions = append(status.Conditions, appsv1.DaemonSetCondition{Type: theirs, Status: corev1.ConditionTrue})
		})
		p.conditions = append(p.conditions, theirs)
		return true
	case scenario.Recreate:
		p.recreate(step)
		current = ""
	case scenario.RollBack:
		if p.previous == "" {
			return false
		}
		p.set.RollBackTo(p.previous)
	case scenario.Restart:
		if p.set.Object().Spec.Template.Annotations[daemonset.RestartedAt] != "" {
			return false
		}
		p.set.Update("the annotation of kubectl rollout restart", func(ds *appsv1.DaemonSet) {
			metav1.SetMetaDataAnnotation(&ds.Spec.Template.ObjectMeta, daemonset.RestartedAt, "2000-01-01T00:00:00Z")
		})
	default:
		name, options := p.newTemplate(step.Settings)
		p.set.UpdateTemplate(name, options...)
	}
	p.previous = current
	clear(p.kept)
	return true
}

func (p *player) newTemplate(s scenario.Settings) (name string, options []objects.DaemonSetOption) {
	p.templates++
	return "v" + strconv.Itoa(p.templates), append(p.template(s), func(ds *appsv1.DaemonSet) { delete(ds.Spec.Template.Annotations, daemonset.RestartedAt) })
}

// recreate deletes the DaemonSet, and creates it again: as it was, or with a new template.
func (p *player) recreate(step scenario.Step) {
	old, how := p.set, step.How
	spec := *old.Object().Spec.DeepCopy()
	old.Delete(map[string]metav1.DeletionPropagation{
		"background": metav1.DeletePropagationBackground, "foreground": metav1.DeletePropagationForeground, "orphan": metav1.DeletePropagationOrphan,
	}[cmp.Or(how, "background")])
	removed := func() bool { return p.IsRemoved(old.Object()) }
	if how == "foreground" && !p.HappensWithin(2*time.Second, removed) { // A pod that lingers holds it up.
		old.Delete(metav1.DeletePropagationBackground)
	}
	p.WaitForCluster("the removal of the DaemonSet", removed)
	p.inherited, p.conditions, p.stall.created = map[types.UID]bool{}, nil, 0
	for _, pod := range p.Pods() {
		p.inherited[pod.UID] = true
	}
	options := append(slices.Clip(baseTemplate), func(ds *appsv1.DaemonSet) { ds.Spec = spec })
	if step.Settings != (scenario.Settings{}) {
		name, changes := p.newTemplate(step.Settings)
		options = append(append(options, changes...), objects.Template(name))
	}
	p.set = p.CreateDaemonSet(options...)
}

// harmless has the steps for a node that give no reason to delete its pod.
var harmless = []scenario.Kind{
	scenario.Label, scenario.Relabel, scenario.Untaint, scenario.Cordon, scenario.Uncordon, scenario.NotReady, scenario.StopKubelet, scenario.StartKubelet,
	scenario.Clock, scenario.BreakPod, scenario.CrashPod, scenario.HealPod, scenario.LingerPod, scenario.HoldPod, scenario.ReleasePods,
	scenario.FillNode, scenario.FreeNode, scenario.ForeignPod,
}

func (p *player) changeNode(step scenario.Step, name string) bool {
	node := p.NodesByName()[name]
	if (node == nil) != (step.Do == scenario.AddNode) {
		return false
	}
	if !slices.Contains(harmless, step.Do) && step.Effect != string(corev1.TaintEffectNoSchedule) {
		delete(p.kept, name)
	}
	taint := objects.Taint(taintKey, corev1.TaintEffect(step.Effect))
	uncordon := []objects.NodeOption{objects.Untaint(corev1.TaintNodeUnschedulable), func(n *corev1.Node) { n.Spec.Unschedulable = false }}
	options := map[scenario.Kind][]objects.NodeOption{
		scenario.Label: {labelled}, scenario.Unlabel: {objects.Unlabel(roleLabel)},
		scenario.Relabel: {func(n *corev1.Node) { n.Labels["rack"] = n.ResourceVersion }},
		scenario.Taint:   {objects.Untaint(taintKey), taint}, scenario.Untaint: {objects.Untaint(taintKey)},
		scenario.Cordon: append(slices.Clip(uncordon), objects.Cordon()), scenario.Uncordon: uncordon,
		scenario.StopKubelet: {objects.StopKubelet()}, scenario.StartKubelet: {objects.StartKubelet()}, scenario.Clock: {objects.Clock(step.ClockOffset())},
	}[step.Do]
	p.ahead = max(p.ahead, step.ClockOffset())
	switch {
	case step.Do == scenario.AddNode && step.Effect != "":
		p.CreateNamedNode(name, labelled, taint)
	case step.Do == scenario.AddNode:
		p.CreateNamedNode(name, labelled)
	case step.Do == scenario.RemoveNode:
		p.DeleteNode(name)
		p.collect()
	case step.Do == scenario.NotReady && node.Status.Conditions[0].Status == corev1.ConditionTrue:
		p.SetNodeReadyCondition(name, corev1.ConditionFalse, "the container runtime is down")
	case step.Do == scenario.NotReady, options != nil && equality.Semantic.DeepEqual(node, objects.Changed(node, options...)):
		return false
	case options != nil:
		p.UpdateNode(name, options...)
	case step.Do == scenario.ReleasePods:
		return p.release(name)
	case step.Do == scenario.FillNode, step.Do == scenario.FreeNode, step.Do == scenario.ForeignPod:
		return p.changeNeighbours(step.Do, node)
	default:
		return p.changePod(step, p.set.Pods().On(name).Live())
	}
	return true
}

// changeNeighbours is for the pods that aren't the DaemonSet's.
func (p *player) changeNeighbours(kind scenario.Kind, node *corev1.Node) bool {
	pod := objects.Pod(model.FillerName(node.Name), node.Name)
	if kind == scenario.ForeignPod {
		// The stored workload may have no selector to copy.
		pod.Name, pod.Labels = "foreign-"+node.Name, objects.DaemonSet(p.set.Name, p.NodePool()).Spec.Selector.MatchLabels
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID, Controller: new(true)}}
	} else {
		pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: *node.Status.Allocatable.Cpu()}
	}
	pods := p.Pods()
	switch i := slices.IndexFunc(pods, func(other *corev1.Pod) bool { return other.Name == pod.Name }); {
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

func (p *player) changePod(step scenario.Step, live harness.Pods) bool {
	if len(live) == 0 {
		return false
	}
	pod := live[len(live)-1]
	fate := map[scenario.Kind]script.Behaviour{
		scenario.FailPod: script.Fail, scenario.FinishPod: script.Succeed, scenario.BreakPod: script.NeverReady, scenario.CrashPod: script.Crash, scenario.HealPod: script.Ready,
	}[step.Do]
	switch step.Do {
	case scenario.DeletePod:
		p.forced[pod.UID] = pod.Spec.NodeName == "" // It gets no grace, even if it starts before the deletion lands.
		p.DeletePod(pod, harness.DefaultGracePeriod)
	case scenario.CopyPod:
		p.planted[p.CreateDuplicatePod(pod).UID] = true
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
		return p.rescript(pod, "has a deletion take an hour for", func(plan *script.Pod) { plan.Stop.Duration = lingering })
	default:
		if fate == script.Fail || fate == script.Succeed {
			p.failures[step.Node]++
			p.ended[pod.UID] = true
		}
		return p.rescript(pod, fmt.Sprintf("gives the fate %q to", fate), func(plan *script.Pod) { plan.Behaviour = fate })
	}
	return true
}

func (p *player) rescript(pod *corev1.Pod, what string, change func(*script.Pod)) bool {
	before, _, _ := script.Read[script.Pod](p.LatestPod(pod).Annotations) // Only rollcall writes it.
	after := before
	change(&after)
	if after != before {
		p.UpdatePodMetadata(pod, what, func(meta *metav1.ObjectMeta) { script.Write(meta, after) })
	}
	return after != before
}

func (p *player) release(node string) (changed bool) {
	for _, pod := range p.Pods().On(node) {
		changed = p.rescript(pod, "releases", func(plan *script.Pod) { plan.Stop.Duration = 0 }) || changed
		if len(p.LatestPod(pod).Finalizers) > 0 {
			p.UpdatePodMetadata(pod, "takes the finalizer off", func(meta *metav1.ObjectMeta) { meta.Finalizers = nil })
			changed = true
		}
	}
	return changed
}

func (p *player) inject(step scenario.Step) {
	fault := map[string]tap.WriteFault{
		"create-pod": {Resource: history.Pods, Verb: history.Create}, "delete-pod": {Resource: history.Pods, Verb: history.Delete},
		"status": {Resource: history.DaemonSets}, "revision": {Resource: history.Revisions, Verb: history.Create},
	}[step.Write]
	fault.Times, fault.Kind = max(1, step.Times), map[string]tap.WriteFaultKind{
		"refuse": tap.Reject, "throttle": tap.Throttle, "time-out": tap.TimeOut, "lose-reply": tap.LoseReply, "conflict": tap.Conflict, "overtake": tap.DeleteFirst,
	}[step.Effect]
	p.InjectWriteFaults(fault)
	p.faulted = true
}

// lift keeps a fault that no write has met from meeting the answer to a poke.
func (p *player) lift() {
	if p.faulted {
		p.ClearWriteFaults()
	}
}

func (p *player) disturb(step scenario.Step) {
	resource := history.Resource(step.Of)
	p.delayed = slices.DeleteFunc(p.delayed, func(r history.Resource) bool { return r == resource })
	p.lostPlace = p.lostPlace || step.Do != scenario.DelayWatch
	switch step.Do {
	case scenario.DelayWatch:
		p.delayed = append(p.delayed, resource)
		p.ControlWatches(tap.DelayEvents, resource)
	case scenario.CloseWatch:
		p.ControlWatches(tap.CloseWatches, resource)
	case scenario.ExpireWatch:
		if resource == history.Pods {
			p.notePodWatchExpiring()
		}
		p.ControlWatches(tap.ExpireWatches, resource)
	default:
		p.KillSubject()
		p.resume()
		p.StartSubject(launch.Replica{})
	}
}

func (p *player) resume() {
	p.ControlWatches(tap.ResumeEvents, p.delayed...)
	p.delayed = nil
}
