// Package miniature reads a user's DaemonSets and nodes, and scales them to a simulated cluster of any size.
package miniature

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/sys/yamlfile"
	"github.com/rollcall/rollcall/internal/sys/yamlfile/kustomization"
)

// maxWorkloadBytes is the limit for all files of a workload together.
const maxWorkloadBytes = 64 << 20

// appsKinds lists the kinds of the API group apps. Any other may be a misspelt DaemonSet, which must not be left out.
var appsKinds = []string{"DaemonSet", "Deployment", "ReplicaSet", "StatefulSet", "ControllerRevision"}

// Workload holds a user's DaemonSets, renamed where needed so that they fit into one namespace.
type Workload struct {
	DaemonSets []*appsv1.DaemonSet
	// Locations holds the file and line of each DaemonSet, and Namespaces its original namespace, both by its new name.
	Locations, Namespaces map[string]string
	// Names holds the name that the user gave each DaemonSet, by its new name.
	Names map[string]string
	// Pods has the running pods, if they were asked for.
	Pods []OtherPod
	// PriorityClasses holds the classes in the input, by name.
	PriorityClasses map[string]*schedulingv1.PriorityClass
	// Notes say what was skipped or changed.
	Notes []string
}

// workloadReader builds a Workload. Until makeNamesUnique has run, the keys of Locations are NAMESPACE/NAME.
type workloadReader struct {
	Workload
	skipped     kindCounts
	currentFile string
	withPods    bool
	// waiting has the NAMESPACE/NAME of each DaemonSet that has an unscheduled pod.
	waiting []string
}

// readWorkload reads a file, a folder tree, a kustomization or stdin. It masks the values in pod templates that could be secret.
func readWorkload(path string, stdin io.Reader, withPods bool) (*Workload, error) {
	r := &workloadReader{skipped: kindCounts{}, withPods: withPods}
	r.Workload = Workload{Locations: map[string]string{}, PriorityClasses: map[string]*schedulingv1.PriorityClass{}}
	files, err := listFiles(path)
	if err != nil {
		return nil, fmt.Errorf("--workload: %w", err)
	}
	reader := &yamlfile.Reader{Limit: yamlfile.Limit{YAML: maxWorkloadBytes, JSON: maxWorkloadBytes}}
	if path != stdinPath {
		if err := reader.CheckFiles(files); err != nil {
			return nil, err
		}
	}
	for _, r.currentFile = range files {
		if err := eachObject(reader, r.currentFile, stdin, r.addObject); err != nil {
			return nil, err
		}
	}
	if len(r.DaemonSets) == 0 {
		return nil, usage.Errorf("%s has no DaemonSet%s", displayName(path), r.skipped.describe(", only "))
	}
	if len(r.skipped) > 0 {
		r.addNote("%s: skipped%s", displayName(path), r.skipped.describe(" "))
	}
	r.dropDaemonPods()
	r.makeNamesUnique()
	return &r.Workload, nil
}

func (r *workloadReader) addNote(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

type kindCounts map[string]int

// describe returns the prefix and a list such as "2 Pod, 1 Service", or "" if there are no objects.
func (counts kindCounts) describe(prefix string) (text string) {
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		text += fmt.Sprintf("%s%d %.60s", prefix, counts[kind], cmp.Or(kind, "without a kind"))
		prefix = ", "
	}
	return text
}

func (r *workloadReader) addObject(object yamlfile.Object) error {
	group, _, _ := strings.Cut(object.APIVersion, "/")
	switch {
	case object.Kind == "PriorityClass" && group == schedulingv1.GroupName:
		return r.addPriorityClass(object)
	case object.Kind == "Pod" && object.APIVersion == "v1" && r.withPods:
		return r.addPod(object)
	case group == appsv1.GroupName && !slices.Contains(appsKinds, object.Kind):
		return object.Get("kind").Errorf("there is no kind %.60q in the API group apps; %s", object.Kind, spelling.Hint(object.Kind, appsKinds))
	case object.Kind != "DaemonSet":
		r.skipped[object.Kind]++
		return object.CheckKind("DaemonSet")
	case strings.Contains(group, "."):
		r.skipped[object.Kind+" of "+group]++
		return nil
	case slices.Contains([]string{"extensions/v1beta1", "apps/v1beta1", "apps/v1beta2"}, object.APIVersion):
		const format = "the API version %s was removed in Kubernetes 1.16; use apps/v1, which needs a spec.selector"
		return object.Get("apiVersion").Errorf(format, object.APIVersion)
	case object.APIVersion != "apps/v1":
		return object.Get("apiVersion").Errorf("a DaemonSet's apiVersion is apps/v1, not %.80q", object.APIVersion)
	}
	return r.addDaemonSet(object)
}

func (r *workloadReader) addDaemonSet(object yamlfile.Object) error {
	var given appsv1.DaemonSet
	unknown, err := object.Decode(&given)
	switch {
	case err != nil:
		return err
	case madeByRun(given.Spec.Template.ObjectMeta):
		r.skipped["DaemonSet of a rollcall run"]++
		return nil
	case len(validation.IsDNS1123Subdomain(given.Name)) > 0:
		const format = "the DaemonSet needs a metadata.name of lower-case letters, digits, dots and dashes, not %.80q"
		return object.Get("metadata", "name").Errorf(format, given.Name)
	case len(given.Spec.Template.Spec.Containers) == 0:
		return object.Get("spec", "template", "spec").Errorf("the DaemonSet %s has no spec.template.spec.containers", given.Name)
	}
	location := object.String()
	unknown = lists.Map(unknown, func(field string) string { return strconv.Quote(maskField(field)) })
	if len(unknown) > 0 {
		r.addNote("%s: %s has fields that rollcall doesn't know, and leaves out: %s", location, given.Name, strings.Join(unknown, ", "))
	}
	ds := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: given.Namespace, Name: given.Name, Labels: given.Labels}, Spec: given.Spec}
	delete(ds.Spec.Template.Annotations, script.Annotation) // Once masked, it would keep the pods from starting.
	maskSecrets(&ds.Spec.Template)
	dropped := dropClusterDependencies(&ds.Spec.Template)
	if len(dropped) > 0 {
		r.addNote("%s: %s runs without its %s, which would wait for something that isn't there", location, ds.Name, strings.Join(dropped, ", "))
	}
	if earlier := r.Locations[key(ds)]; earlier != "" {
		if kustomization.IsFile(r.currentFile) {
			return object.Errorf("this builds the DaemonSet %s, which is at %s too; give --workload the folder of one kustomization", ds.Name, earlier)
		}
		r.addNote("%s: this %s replaces the one at %s", location, ds.Name, earlier)
		r.DaemonSets = slices.DeleteFunc(r.DaemonSets, func(other *appsv1.DaemonSet) bool { return key(other) == key(ds) })
	}
	r.DaemonSets = append(r.DaemonSets, ds)
	r.Locations[key(ds)] = location
	return nil
}

// addPriorityClass keeps only the fields of a PriorityClass that affect scheduling.
func (r *workloadReader) addPriorityClass(object yamlfile.Object) error {
	var given schedulingv1.PriorityClass
	if _, err := object.Decode(&given); err != nil {
		return err
	}
	r.PriorityClasses[given.Name] = &schedulingv1.PriorityClass{
		ObjectMeta: metav1.ObjectMeta{Name: given.Name},
		Value:      given.Value, GlobalDefault: given.GlobalDefault, PreemptionPolicy: given.PreemptionPolicy,
	}
	return nil
}

// madeByRun reports whether rollcall has made an object. An export has such objects while a run is under way, or after one was killed.
func madeByRun(meta metav1.ObjectMeta) bool { return metav1.HasLabel(meta, objects.FleetLabel) }

func key(ds *appsv1.DaemonSet) string { return ds.Namespace + "/" + ds.Name }

// dropClusterDependencies removes from a template what only the user's cluster could satisfy, and returns the names of those fields.
func dropClusterDependencies(template *corev1.PodTemplateSpec) (dropped []string) {
	spec := &template.Spec
	claims := false
	for i := range spec.Volumes {
		if v := &spec.Volumes[i]; v.PersistentVolumeClaim != nil || v.Ephemeral != nil {
			v.VolumeSource = corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
			claims = true
		}
	}
	for name, has := range map[string]bool{
		"runtimeClassName": spec.RuntimeClassName != nil, "readinessGates": len(spec.ReadinessGates) > 0,
		"schedulingGates": len(spec.SchedulingGates) > 0, "resourceClaims": len(spec.ResourceClaims) > 0, "volume claims": claims,
	} {
		if has {
			dropped = append(dropped, name)
		}
	}
	spec.RuntimeClassName, spec.ReadinessGates, spec.SchedulingGates, spec.ResourceClaims = nil, nil, nil, nil
	spec.Overhead, spec.Priority, spec.PreemptionPolicy, spec.SchedulerName = nil, nil, nil, ""
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			containers[i].Resources.Claims = nil
		}
	}
	template.CreationTimestamp = metav1.Time{}
	slices.Sort(dropped)
	return dropped
}

// makeNamesUnique renames DaemonSets so that the names are unique in one namespace, and short enough for a label value.
func (r *workloadReader) makeNamesUnique() {
	uses, clashes := map[string]int{}, map[string]int{}
	locations := r.Locations
	for _, ds := range r.DaemonSets {
		uses[ds.Name]++
	}
	r.Locations, r.Namespaces, r.Names = map[string]string{}, map[string]string{}, map[string]string{}
	for _, ds := range r.DaemonSets {
		name, namespace := ds.Name, ds.Namespace
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			namespace = metav1.NamespaceDefault
		} else if uses[name] > 1 {
			name = namespace + "-" + name
		}
		stem := strings.TrimRight(name[:min(len(name), 50)], ".-")
		name = stem
		for r.Locations[name] != "" {
			clashes[stem]++
			name = fmt.Sprintf("%s-%d", stem, clashes[stem]+1)
		}
		r.Locations[name], r.Namespaces[name], r.Names[name] = locations[key(ds)], namespace, ds.Name
		if name != ds.Name {
			r.addNote("%s: %s is called %s here", r.Locations[name], ds.Name, name)
		}
		ds.Namespace, ds.Name = "", name
	}
}

// Checksum returns a hash of DaemonSets or shapes, which doesn't depend on the format of the files that they came from.
func Checksum[Content []*appsv1.DaemonSet | []Shape](content Content) string {
	text, _ := json.Marshal(content) // API types always marshal.
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

// builtInClass reports whether a priority class exists in every cluster. The prefix is reserved for such classes.
func builtInClass(name string) bool { return strings.HasPrefix(name, "system-") }

// resolvePriorities writes into each template the priority that admission would give its pods, if the user's classes determine it.
func resolvePriorities(daemonSets []*appsv1.DaemonSet, classes map[string]*schedulingv1.PriorityClass) {
	var globalDefault *schedulingv1.PriorityClass
	for _, name := range slices.Sorted(maps.Keys(classes)) {
		if class := classes[name]; class.GlobalDefault && (globalDefault == nil || class.Value < globalDefault.Value) {
			globalDefault = class
		}
	}
	for _, ds := range daemonSets {
		spec := &ds.Spec.Template.Spec
		class := classes[spec.PriorityClassName]
		if spec.PriorityClassName == "" {
			class = globalDefault
		}
		if class != nil && !builtInClass(class.Name) {
			spec.PriorityClassName = class.Name
			spec.Priority, spec.PreemptionPolicy = new(class.Value), class.PreemptionPolicy
		}
	}
}

// unknownPriorityNotes returns a note for each DaemonSet whose priority class is not in the workload.
func unknownPriorityNotes(daemonSets []*appsv1.DaemonSet) (notes []string) {
	for _, ds := range daemonSets {
		if spec := &ds.Spec.Template.Spec; spec.PriorityClassName != "" && spec.Priority == nil && !builtInClass(spec.PriorityClassName) {
			const format = "%s competes for room with priority 0; add the PriorityClass %.80q to --workload for its real one"
			notes = append(notes, fmt.Sprintf(format, ds.Name, spec.PriorityClassName))
		}
	}
	return notes
}
