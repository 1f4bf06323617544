package testenv

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/oracle/judge"
	"github.com/rollcall/rollcall/internal/subject/launch"
	"github.com/rollcall/rollcall/internal/subject/profile"
	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/results"
)

// Scope returns what the subject may write, for the history of one namespace. It is nil without a tap.
func (e *Environment) Scope(namespace string) *history.Scope {
	if e.Tap == nil {
		return nil
	}
	scope := &history.Scope{Namespace: namespace, RunPrefix: e.Name + "-", Existing: e.scope.Existing, Grants: slices.Clone(e.scope.Grants)}
	for _, w := range e.writes {
		resource := e.Tap.HistoryResource(schema.ParseGroupResource(w.Resource))
		scope.Grants = append(scope.Grants, history.Grant{Resource: resource, Namespace: w.Namespace, Name: w.Name})
	}
	return scope
}

// widenScope lets a newly installed subject write the objects of its profile, and the DaemonSets that the cluster already has.
func (e *Environment) widenScope(ctx context.Context, p *profile.Profile) error {
	e.writes = append(e.writes, p.Writes...)
	grants, err := e.manifestGrants(p)
	e.scope.Grants = append(e.scope.Grants, grants...)
	if err != nil || !p.Mapping.Native() {
		return err
	}
	daemonSets, daemonSetsErr := e.Client.AppsV1().DaemonSets("").List(ctx, metav1.ListOptions{})
	revisions, revisionsErr := e.Client.AppsV1().ControllerRevisions("").List(ctx, metav1.ListOptions{})
	if err := cmp.Or(daemonSetsErr, revisionsErr); err != nil {
		return fmt.Errorf("listing the cluster's own DaemonSets: %w", err)
	}
	allow := func(object *metav1.ObjectMeta) {
		if !strings.HasPrefix(object.Namespace, e.Name+"-") {
			e.scope.Existing = append(e.scope.Existing, object.UID)
		}
	}
	for i := range daemonSets.Items {
		allow(&daemonSets.Items[i].ObjectMeta)
	}
	for i := range revisions.Items {
		allow(&revisions.Items[i].ObjectMeta)
	}
	return nil
}

// manifestGrants returns a grant for each object of a profile's manifests, for all in their namespaces, and for their CRDs' objects.
func (e *Environment) manifestGrants(p *profile.Profile) (grants []history.Grant, _ error) {
	objects, err := p.RenderManifests(nil)
	if err != nil || len(objects) == 0 {
		return nil, err
	}
	mapper, err := launch.DiscoverRESTMapper(e.Config)
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		kind, name := object.GroupVersionKind(), object.GetName()
		mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
		if err != nil {
			return nil, err
		}
		grant := history.Grant{Resource: history.Resource(mapping.Resource.GroupResource().String()), Name: name}
		if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
			grant.Namespace = cmp.Or(object.GetNamespace(), metav1.NamespaceDefault)
		}
		grants = append(grants, grant)
		switch {
		case kind.Kind == "CustomResourceDefinition":
			grants = append(grants, history.Grant{Resource: history.Resource(name)})
		case kind.Kind == "Namespace" && name != metav1.NamespaceDefault && !strings.HasPrefix(name, "kube-"):
			grants = append(grants, history.Grant{Namespace: name})
		}
	}
	return grants, nil
}

// keepUnclaimedRequests takes the requests that no spec or trial has taken. The tap is closed, so each has its response.
func (e *Environment) keepUnclaimedRequests(closed *tap.Tap) error {
	events, err := closed.DrainAll(context.Background())
	e.AddUnclaimedRequests(events)
	return err
}

// AddUnclaimedRequests has requests that were taken from the tap judged when the environment is closed.
func (e *Environment) AddUnclaimedRequests(requests []history.Event) {
	e.unclaimedMu.Lock()
	defer e.unclaimedMu.Unlock()
	e.unclaimed = append(e.unclaimed, requests...)
}

// judgeUnclaimedRequests saves the requests outside any spec or trial as a history, and reports the invariants that they break.
func (e *Environment) judgeUnclaimedRequests() error {
	if len(e.unclaimed) == 0 {
		return nil
	}
	h := &history.History{Name: "cluster-wide", Scope: e.Scope(""), Events: e.unclaimed}
	h.Sort()
	path, relative := e.run.Folder.History(filepath.Join(e.Subfolder, h.Name))
	e.run.change(func(report *results.Report) {
		report.OtherHistories = append(report.OtherHistories, filepath.ToSlash(relative))
		report.AddEvidence(judge.FirstOfEachGuarantee(h)...)
	})
	return h.Save(path)
}
