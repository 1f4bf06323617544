// Package miniature makes a user's own DaemonSets and nodes fit for a fleet of any size.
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

	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/sys/yamlfile"
	"github.com/rollcall/rollcall/internal/sys/yamlfile/kustomization"
)

// Stdin is the path that stands for the standard input.
const Stdin = "-"

// Workload is a user's DaemonSets, each under a name of its own.
type Workload struct {
	Sets []*appsv1.DaemonSet
	// Places says where each stands, by name.
	Places map[string]string
	// Namespaces has the one that each was in, by name.
	Namespaces map[string]string
	// PriorityClasses has those of the input, by name.
	PriorityClasses map[string]*schedulingv1.PriorityClass
	// Notes say what was passed over or changed.
	Notes []string
}

type reader struct {
	Workload
	// others counts what is no DaemonSet, by kind.
	others map[string]int
	// file is the one that is being read.
	file string
}

// maxWorkload is in bytes, for all files together.
const maxWorkload = 64 << 20

// ReadWorkload reads a file, a folder with its subfolders, a kustomization, or stdin. The values in the templates
// that could be secret are masked.
func ReadWorkload(path string, stdin io.Reader) (*Workload, error) {
	r := &reader{Workload: Workload{Places: map[string]string{}, PriorityClasses: map[string]*schedulingv1.PriorityClass{}}, others: map[string]int{}}
	files, err := filesAt(path)
	if err != nil {
		return nil, fmt.Errorf("--workload: %w", err)
	}
	objects := &yamlfile.Reader{Limit: yamlfile.Limit{YAML: maxWorkload, JSON: maxWorkload}}
	if path != Stdin {
		if err := objects.CheckFiles(files); err != nil {
			return nil, err
		}
	}
	for _, r.file = range files {
		if err := each(objects, r.file, stdin, r.take); err != nil {
			return nil, err
		}
	}
	if len(r.Sets) == 0 {
		return nil, usage.Errorf("%s has no DaemonSet%s", title(path), counted(r.others, ", only "))
	}
	if len(r.others) > 0 {
		r.note("%s: passed over%s", title(path), counted(r.others, " "))
	}
	r.rename()
	return &r.Workload, nil
}

func (r *reader) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

func title(path string) string {
	if path == Stdin {
		return "the standard input"
	}
	return path
}

func counted(kinds map[string]int, lead string) string {
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		parts = append(parts, fmt.Sprintf("%d %.60s", kinds[kind], cmp.Or(kind, "without a kind")))
	}
	if len(parts) == 0 {
		return ""
	}
	return lead + strings.Join(parts, ", ")
}

func (r *reader) take(object yamlfile.Object) error {
	group, _, _ := strings.Cut(object.APIVersion, "/")
	switch {
	case object.Kind == "PriorityClass" && group == schedulingv1.GroupName:
		return r.takePriorityClass(object)
	case object.Kind != "DaemonSet":
		r.others[object.Kind]++
		return object.CheckKind("DaemonSet")
	case strings.Contains(group, "."):
		r.others[object.Kind+" of "+group]++
		return nil
	case slices.Contains([]string{"extensions/v1beta1", "apps/v1beta1", "apps/v1beta2"}, object.APIVersion):
		return object.Get("apiVersion").Errorf("the API version %s was removed in Kubernetes 1.16; use apps/v1, which needs a spec.selector", object.APIVersion)
	case object.APIVersion != "apps/v1":
		return object.Get("apiVersion").Errorf("a DaemonSet's apiVersion is apps/v1, not %.80q", object.APIVersion)
	}
	var given appsv1.DaemonSet
	unknown, err := object.Decode(&given)
	if err != nil {
		return err
	}
	if problems := validation.IsDNS1123Subdomain(given.Name); len(problems) > 0 {
		return object.Get("metadata", "name").Errorf("the DaemonSet needs a metadata.name of lower-case letters, digits, dots and dashes, not %.80q", given.Name)
	} else if len(given.Spec.Template.Spec.Containers) == 0 {
		return object.Get("spec", "template", "spec").Errorf("the DaemonSet %s has no spec.template.spec.containers", given.Name)
	}
	place := object.String()
	if len(unknown) > 0 {
		for i, field := range unknown {
			unknown[i] = strconv.Quote(maskField(field))
		}
		r.note("%s: %s has fields that rollcall doesn't know, and leaves out: %s", place, given.Name, strings.Join(unknown, ", "))
	}
	ds := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: given.Namespace, Name: given.Name, Labels: given.Labels}, Spec: given.Spec}
	maskSecrets(&ds.Spec.Template)
	if dropped := detach(&ds.Spec.Template); len(dropped) > 0 {
		r.note("%s: %s runs without its %s, which would wait for something that isn't there", place, ds.Name, strings.Join(dropped, ", "))
	}
	if earlier := r.Places[key(ds)]; earlier != "" {
		if kustomization.Is(r.file) {
			return object.Errorf("this builds the DaemonSet %s, which is at %s too; give --workload the folder of one kustomization", ds.Name, earlier)
		}
		r.note("%s: this %s replaces the one at %s", place, ds.Name, earlier)
		r.Sets = slices.DeleteFunc(r.Sets, func(other *appsv1.DaemonSet) bool { return key(other) == key(ds) })
	}
	r.Sets, r.Places[key(ds)] = append(r.Sets, ds), place
	return nil
}

// takePriorityClass keeps only what the scheduler acts on.
func (r *reader) takePriorityClass(object yamlfile.Object) error {
	var given schedulingv1.PriorityClass
	if _, err := object.Decode(&given); err != nil {
		return err
	}
	r.PriorityClasses[given.Name] = &schedulingv1.PriorityClass{
		ObjectMeta: metav1.ObjectMeta{Name: given.Name}, Value: given.Value, GlobalDefault: given.GlobalDefault, PreemptionPolicy: given.PreemptionPolicy,
	}
	return nil
}

func key(ds *appsv1.DaemonSet) string { return ds.Namespace + "/" + ds.Name }

// detach takes out of a template what only the user's own cluster could satisfy, and names it.
func detach(template *corev1.PodTemplateSpec) (dropped []string) {
	spec := &template.Spec
	claims := false
	for i := range spec.Volumes {
		if v := &spec.Volumes[i]; v.PersistentVolumeClaim != nil || v.Ephemeral != nil {
			v.VolumeSource, claims = corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}, true
		}
	}
	for name, has := range map[string]bool{
		"runtimeClassName": spec.RuntimeClassName != nil, "readinessGates": len(spec.ReadinessGates) > 0, "schedulingGates": len(spec.SchedulingGates) > 0,
		"resourceClaims": len(spec.ResourceClaims) > 0, "volume claims": claims,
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

// rename makes the names unique in one namespace, and short enough for a label.
func (r *reader) rename() {
	uses, clashes, places := map[string]int{}, map[string]int{}, r.Places
	for _, ds := range r.Sets {
		uses[ds.Name]++
	}
	r.Places, r.Namespaces = map[string]string{}, map[string]string{}
	for _, ds := range r.Sets {
		name := ds.Name
		if uses[name] > 1 && len(validation.IsDNS1123Label(ds.Namespace)) == 0 {
			name = ds.Namespace + "-" + name
		}
		stem := strings.TrimRight(name[:min(len(name), 50)], ".-")
		name = stem
		for r.Places[name] != "" {
			clashes[stem]++
			name = fmt.Sprintf("%s-%d", stem, clashes[stem]+1)
		}
		r.Places[name], r.Namespaces[name] = places[key(ds)], ds.Namespace
		if name != ds.Name {
			r.note("%s: %s is called %s here", r.Places[name], ds.Name, name)
		}
		ds.Namespace, ds.Name = "", name
	}
}

// Checksum is the same for the same content, however it was saved.
func Checksum[Content []*appsv1.DaemonSet | []Shape](content Content) string {
	text, _ := json.Marshal(content) // API types always marshal.
	return fmt.Sprintf("%x", sha256.Sum256(text))
}
