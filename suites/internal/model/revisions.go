package model

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/oracle/invariants"
)

func (w World) ownRevisions() []*appsv1.ControllerRevision {
	return slices.DeleteFunc(slices.Clone(w.Revisions), func(r *appsv1.ControllerRevision) bool { return daemonset.OwnerOf(r) != w.Set.UID })
}

func (w World) revisions() *Breach {
	if !w.Workload.Can(workload.ControllerRevisions) {
		return nil
	}
	byTemplate, current := map[string]*appsv1.ControllerRevision{}, daemonset.CurrentTemplate(w.Set)
	for _, revision := range w.ownRevisions() {
		template := daemonset.TemplateIn(revision)
		if byTemplate[template] != nil {
			return Broken(RevisionsKept, "", "the template %s has two revisions", template)
		}
		byTemplate[template] = revision
	}
	if byTemplate[current] == nil {
		return Broken(RevisionsKept, "", "the present template, %s, has no revision", current)
	}
	for _, revision := range w.ownRevisions() {
		if revision.Revision > byTemplate[current].Revision {
			return Broken(RevisionsKept, "", "the revision of the present template, %s, has a lower number than that of %s", current, daemonset.TemplateIn(revision))
		}
	}
	inUse := map[string]bool{current: true}
	for _, pod := range w.owned() {
		const hash = appsv1.DefaultDaemonSetUniqueLabelKey
		revision := byTemplate[daemonset.TemplateOf(pod)]
		inUse[daemonset.TemplateOf(pod)] = true
		if daemonset.Live(pod) && !w.Inherited[pod.UID] && (revision == nil || revision.Labels[hash] != pod.Labels[hash]) {
			return Broken(RevisionsKept, daemonset.NodeOf(pod), "%s has no revision of its template with its hash", tell(pod))
		}
	}
	for template := range inUse {
		delete(byTemplate, template)
	}
	if limit := w.Set.Spec.RevisionHistoryLimit; limit != nil && len(byTemplate) > int(*limit) {
		return Broken(RevisionsKept, "", "%d old revisions that no pod uses are kept; revisionHistoryLimit is %d", len(byTemplate), *limit)
	}
	return nil
}

// records looks at what others need of revisions: the garbage collector, and kubectl rollout.
func (w World) records() *Breach {
	for _, revision := range w.Revisions {
		template, owner := daemonset.TemplateIn(revision), daemonset.OwnerOf(revision)
		switch {
		case !w.Workload.Can(workload.ControllerRevisions), owner == "":
		case owner != w.Set.UID:
			return Broken(RevisionsKept, "", "the revision of %s outlives the DaemonSet that it was made for", template)
		case !w.Workload.Can(workload.Kubectl):
		case revision.Annotations[daemonset.ChangeCause] != w.Set.Annotations[daemonset.ChangeCause]:
			return Broken(RevisionsKept, "", "the revision of %s lacks the DaemonSet's change cause", template)
		case !w.restores(revision):
			return Broken(RevisionsKept, "", "going back to the revision of %s would keep parts of a later template", template)
		}
	}
	return nil
}

// restores applies a revision as kubectl rollout undo does, to a template with a field that none of a scenario's has.
func (w World) restores(revision *appsv1.ControllerRevision) bool {
	patched, err := strategicpatch.StrategicMergePatch([]byte(`{"spec":{"template":{"spec":{"subdomain":"later"}}}}`), revision.Data.Raw, appsv1.DaemonSet{})
	var set appsv1.DaemonSet
	return err == nil && json.Unmarshal(patched, &set) == nil && set.Spec.Template.Spec.Subdomain == ""
}

func (w World) conditions() *Breach {
	for _, theirs := range w.Conditions {
		if !slices.ContainsFunc(w.Set.Status.Conditions, func(c appsv1.DaemonSetCondition) bool { return c.Type == theirs }) {
			return Broken(ConditionsKept, "", "the condition %s, which someone else put into the status, is gone", theirs)
		}
	}
	return nil
}

// status asks the invariant about a history that is nothing but this world, long after its last pod turned Ready.
func (w World) status() *Breach {
	if got := w.Set.Status.ObservedGeneration; w.Workload.Has(workload.ObservedGeneration) && got != w.Set.Generation {
		return Broken(GenerationObserved, "", "observedGeneration is %d, and the generation %d", got, w.Set.Generation)
	}
	h := &history.History{Unreported: w.Workload.Unreported(), Events: []history.Event{{Change: &history.Change{DaemonSet: w.Set}}}}
	for _, node := range w.Nodes {
		h.Events = append(h.Events, history.Event{Change: &history.Change{Node: node}})
	}
	for _, pod := range w.owned() {
		creation := &history.Request{Verb: history.Create, Resource: history.Pods, Code: http.StatusCreated, UID: pod.UID, Version: history.VersionOf(pod)}
		h.Events = append(h.Events, history.Event{Change: &history.Change{Pod: pod}}, history.Event{Request: creation})
	}
	later := time.Now().AddDate(1, 0, 0)
	closing := &history.Barrier{Version: 1 << 62, Poked: later, Closing: true}
	closing.DaemonSets = append(closing.DaemonSets, w.Set.UID)
	h.Events = append(h.Events, history.Event{At: later, Barrier: closing})
	if wrong := invariants.CheckStatus(h); len(wrong) > 0 {
		return Broken(string(wrong[0].Guarantee), "", "%s", strings.TrimPrefix(wrong[0].Message, invariants.AfterClosing))
	}
	return nil
}
