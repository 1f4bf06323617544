package testenv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/oracle/judge"
	"github.com/rollcall/rollcall/internal/output/runfolder"
	"github.com/rollcall/rollcall/internal/subject/launch"
	"github.com/rollcall/rollcall/internal/subject/profile"
	"github.com/rollcall/rollcall/results"
)

// Scope is what the subject has business with, for a history that follows a namespace. It is nil without a tap.
func (s *Environment) Scope(namespace string) *history.Scope {
	if s.Tap == nil {
		return nil
	}
	scope := &history.Scope{Namespace: namespace, RunPrefix: s.Name + "-", Existing: s.scope.Existing, Grants: slices.Clone(s.scope.Grants)}
	for _, w := range s.writes {
		scope.Grants = append(scope.Grants, history.Grant{Resource: s.Tap.RecordedAs(schema.ParseGroupResource(w.Resource)), Namespace: w.Namespace, Name: w.Name})
	}
	return scope
}

// widenScope adds what a subject that has just been installed brings along, and the DaemonSets that it finds.
func (s *Environment) widenScope(ctx context.Context, p *profile.Profile) error {
	s.writes = append(s.writes, p.Writes...)
	grants, err := s.manifestGrants(p)
	s.scope.Grants = append(s.scope.Grants, grants...)
	if err != nil || !p.Mapping.Native() {
		return err
	}
	sets, setsErr := s.Client.AppsV1().DaemonSets("").List(ctx, metav1.ListOptions{})
	revisions, revisionsErr := s.Client.AppsV1().ControllerRevisions("").List(ctx, metav1.ListOptions{})
	if err := cmp.Or(setsErr, revisionsErr); err != nil {
		return fmt.Errorf("listing the cluster's own DaemonSets: %w", err)
	}
	note := func(object *metav1.ObjectMeta) {
		if !strings.HasPrefix(object.Namespace, s.Name+"-") {
			s.scope.Existing = append(s.scope.Existing, object.UID)
		}
	}
	for i := range sets.Items {
		note(&sets.Items[i].ObjectMeta)
	}
	for i := range revisions.Items {
		note(&revisions.Items[i].ObjectMeta)
	}
	return nil
}

// manifestGrants covers each object of the manifests, what is in a namespace of theirs, and the objects of their CRDs.
func (s *Environment) manifestGrants(p *profile.Profile) (grants []history.Grant, _ error) {
	objects, err := p.Render(nil)
	if err != nil || len(objects) == 0 {
		return nil, err
	}
	mapper, err := launch.Mapper(s.Config)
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

// keepUnclaimedRequests takes the requests that no spec or trial has taken. The tap is closed, so each has its answer.
func (s *Environment) keepUnclaimedRequests() error {
	events, err := s.Tap.TakeAll(context.Background())
	s.AddUnclaimedRequests(events)
	return err
}

// AddUnclaimedRequests is for requests that were taken from the tap, and that nothing else will judge.
func (s *Environment) AddUnclaimedRequests(requests []history.Event) {
	s.unclaimed = append(s.unclaimed, requests...)
}

// StrikeInto is Strike, and then adds to a report what the subject did wrong outside any spec or trial: writes that
// were not its business, and data races. The history of those requests goes into a subfolder of the run's histories.
func (s *Environment) StrikeInto(report *results.Report, folder *runfolder.Folder, subfolder string) error {
	err := s.Close()
	for _, installation := range s.installations {
		for _, race := range installation.Races() {
			report.AddEvidence(results.Evidence{Invariant: results.NoDataRace, Message: "the race detector has reported a data race in the subject\n" + race})
		}
	}
	h := &history.History{Name: "cluster-wide", Scope: s.Scope(""), Events: s.unclaimed}
	s.installations, s.unclaimed = nil, nil
	if len(h.Events) == 0 {
		return err
	}
	h.Sort()
	path, relative := folder.History(filepath.Join(subfolder, h.Name))
	report.OtherHistories = append(report.OtherHistories, filepath.ToSlash(relative))
	report.AddEvidence(judge.EachGuarantee(h)...)
	return errors.Join(err, h.Save(path))
}
