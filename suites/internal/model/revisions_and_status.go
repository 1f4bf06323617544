package model

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/oracle/invariants"
)

// checkRevisions checks that each template in use has one revision, that the current one is the newest, and the history limit.
func (s Snapshot) checkRevisions() *Mismatch {
	if !s.Workload.HasCapability(workload.ControllerRevisions) {
		return nil
	}
	owned := slices.DeleteFunc(slices.Clone(s.Revisions), func(r *appsv1.ControllerRevision) bool { return daemonset.OwnerOf(r) != s.DaemonSet.UID })
	byTemplate := map[string]*appsv1.ControllerRevision{}
	for _, revision := range owned {
		template := daemonset.TemplateIn(revision)
		if byTemplate[template] != nil {
			return mismatchf(RevisionsKept, "", "the template %s has two revisions", template)
		}
		byTemplate[template] = revision
	}
	current := daemonset.CurrentTemplate(s.DaemonSet)
	if byTemplate[current] == nil {
		return mismatchf(RevisionsKept, "", "the current template, %s, has no revision", current)
	}
	for _, revision := range owned {
		if revision.Revision > byTemplate[current].Revision {
			return mismatchf(RevisionsKept, "",
				"the revision of the current template, %s, has a lower number than that of %s", current, daemonset.TemplateIn(revision))
		}
	}
	unused := maps.Clone(byTemplate)
	delete(unused, current)
	for _, pod := range s.ownedPods() {
		const hash = appsv1.DefaultDaemonSetUniqueLabelKey
		revision := byTemplate[daemonset.TemplateOf(pod)]
		delete(unused, daemonset.TemplateOf(pod))
		if daemonset.Live(pod) && !s.Inherited[pod.UID] && (revision == nil || revision.Labels[hash] != pod.Labels[hash]) {
			return mismatchf(RevisionsKept, daemonset.NodeOf(pod), "%s has no revision of its template with its hash", describe(pod))
		}
	}
	if limit := s.DaemonSet.Spec.RevisionHistoryLimit; limit != nil && len(unused) > int(*limit) {
		return mismatchf(RevisionsKept, "", "%d old revisions that no pod uses are kept; revisionHistoryLimit is %d", len(unused), *limit)
	}
	return nil
}

// checkRevisionContents checks what the garbage collector and kubectl rollout need of each revision.
func (s Snapshot) checkRevisionContents() *Mismatch {
	for _, revision := range s.Revisions {
		template, owner := daemonset.TemplateIn(revision), daemonset.OwnerOf(revision)
		switch {
		case !s.Workload.HasCapability(workload.ControllerRevisions), owner == "":
		case owner != s.DaemonSet.UID:
			return mismatchf(RevisionsKept, "", "the revision of %s outlives the DaemonSet that it was made for", template)
		case !s.Workload.HasCapability(workload.Kubectl):
		case revision.Annotations[daemonset.ChangeCause] != s.DaemonSet.Annotations[daemonset.ChangeCause]:
			return mismatchf(RevisionsKept, "", "the revision of %s lacks the DaemonSet's change cause", template)
		case !replacesTemplate(revision):
			return mismatchf(RevisionsKept, "", "rolling back to the revision of %s would keep parts of a later template", template)
		}
	}
	return nil
}

// replacesTemplate reports whether a revision, applied as kubectl rollout undo applies it, removes the fields of a later template.
// It tries that with a field that no scenario sets.
func replacesTemplate(revision *appsv1.ControllerRevision) bool {
	later := []byte(`{"spec":{"template":{"spec":{"subdomain":"later"}}}}`)
	patched, err := strategicpatch.StrategicMergePatch(later, revision.Data.Raw, appsv1.DaemonSet{})
	var ds appsv1.DaemonSet
	return err == nil && json.Unmarshal(patched, &ds) == nil && ds.Spec.Template.Spec.Subdomain == ""
}

func (s Snapshot) checkConditions() *Mismatch {
	for _, foreign := range s.ForeignConditions {
		if !slices.ContainsFunc(s.DaemonSet.Status.Conditions, func(c appsv1.DaemonSetCondition) bool { return c.Type == foreign }) {
			return mismatchf(ConditionsKept, "", "the condition %s, which another client put into the status, is gone", foreign)
		}
	}
	return nil
}

func (s Snapshot) checkGeneration() *Mismatch {
	if got := s.DaemonSet.Status.ObservedGeneration; s.Workload.Has(workload.ObservedGeneration) && got != s.DaemonSet.Generation {
		return mismatchf(GenerationObserved, "", "observedGeneration is %d, and the generation %d", got, s.DaemonSet.Generation)
	}
	return nil
}

// CheckCounters reuses the status invariant, on a history that holds only this state and ends long after every Ready pod is available.
func (s Snapshot) CheckCounters() *Mismatch {
	h := &history.History{Unreported: s.Workload.Unreported(), Events: []history.Event{{Change: &history.Change{DaemonSet: s.DaemonSet}}}}
	for _, node := range s.Nodes {
		h.Events = append(h.Events, history.Event{Change: &history.Change{Node: node}})
	}
	for _, pod := range s.ownedPods() {
		creation := &history.Request{
			Verb: history.Create, Resource: history.Pods, Code: http.StatusCreated, UID: pod.UID, Version: history.VersionOf(pod),
		}
		h.Events = append(h.Events, history.Event{Change: &history.Change{Pod: pod}}, history.Event{Request: creation})
	}
	later := time.Now().AddDate(1, 0, 0)
	closing := &history.Barrier{Version: 1 << 62, ResyncForced: later, Closing: true, DaemonSets: []types.UID{s.DaemonSet.UID}}
	h.Events = append(h.Events, history.Event{At: later, Barrier: closing})
	if violations := invariants.CheckStatus(h); len(violations) > 0 {
		return mismatchf(string(violations[0].Guarantee), "", "%s", strings.TrimPrefix(violations[0].Message, invariants.FinalResyncPrefix))
	}
	return nil
}
