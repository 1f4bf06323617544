package invariants_test

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	. "github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/oracle/invariants"
)

func TestWhichWritesAreInScope(t *testing.T) {
	of := func(uids ...types.UID) []types.UID { return uids }
	own := Request{Verb: Create, Resource: "configmaps", Namespace: "run-1", UID: "own", Owners: of("d")}
	allowed := map[string][]Request{
		"the status":                  {{Verb: Patch, Resource: DaemonSets, Subresource: "status", Namespace: "run-1", UID: "d"}},
		"metadata and unset fields":   {{Verb: Update, Resource: DaemonSets, Namespace: "run-1", UID: "d"}},
		"what a workload owns":        {own, {Verb: Delete, Resource: "configmaps", Namespace: "run-1", UID: "own"}},
		"what that owns":              {own, {Verb: Create, Resource: "services", Namespace: "run-1", UID: "deeper", Owners: of("own")}},
		"a collection of those":       {own, {Verb: DeleteCollection, Resource: "configmaps", Namespace: "run-1", Items: of("own")}},
		"an empty collection":         {{Verb: DeleteCollection, Resource: "secrets", Namespace: "default"}},
		"Events":                      {{Verb: Create, Resource: "events", Namespace: "default"}, {Verb: Patch, Resource: "events.events.k8s.io", Namespace: "default"}},
		"leader election":             {{Verb: Update, Resource: "leases.coordination.k8s.io", Namespace: "kube-system"}, {Verb: Update, Resource: "configmaps", LeaderLock: true}},
		"reviews":                     {{Verb: Create, Resource: "tokenreviews.authentication.k8s.io"}},
		"what is granted":             {{Verb: Update, Resource: "secrets", Namespace: "operator", Name: "certificates"}},
		"the cluster's own DaemonSet": {{Verb: Create, Resource: Pods, Namespace: "kube-system", UID: "proxy-1", Owners: of("kube-proxy")}},
		"a pod for an ended spec":     {{Verb: Create, Resource: Pods, Namespace: "run-0", UID: "late", Owners: of("gone")}},
		"a dry run":                   {{Verb: Patch, Resource: Nodes, DryRun: true}},
		"a write that was rejected":   {{Verb: Patch, Resource: Nodes, Code: 403}},
		"a read":                      {{Verb: Get, Resource: "secrets", Namespace: "kube-system"}},
	}
	forbidden := map[string][]Request{
		"a pod elsewhere":               {{Verb: Create, Resource: Pods, Namespace: "default", UID: "stray"}},
		"one that names a workload":     {{Verb: Create, Resource: Pods, Namespace: "default", UID: "stray", Owners: of("d")}},
		"someone's pod deleted":         {{Verb: Delete, Resource: Pods, Namespace: "kube-system", UID: "dns", Owners: of("replica-set")}},
		"someone's pod evicted":         {{Verb: Create, Resource: Pods, Subresource: "eviction", Namespace: "kube-system"}},
		"a node":                        {{Verb: Patch, Resource: Nodes, UID: "n0"}},
		"a node's lease":                {{Verb: Update, Resource: "leases.coordination.k8s.io", Namespace: "kube-node-lease"}},
		"a namespace":                   {{Verb: Delete, Resource: "namespaces", Name: "run-1"}},
		"an object without an owner":    {{Verb: Create, Resource: "configmaps", Namespace: "run-1", UID: "x"}},
		"another's, given an owner":     {{Verb: Patch, Resource: "serviceaccounts", Namespace: "run-1", UID: "x", Owners: of("d"), Foreign: true}},
		"another's, deleted late":       {{Verb: Delete, Resource: "serviceaccounts", Namespace: "run-0", UID: "x", Foreign: true}},
		"one for an ended spec":         {{Verb: Create, Resource: "configmaps", Namespace: "run-0", UID: "x"}},
		"a collection with another's":   {own, {Verb: DeleteCollection, Resource: "configmaps", Namespace: "run-1", Items: of("own", "x")}},
		"more than is granted":          {{Verb: Update, Resource: "secrets", Namespace: "operator", Name: "other"}},
		"a field that the user has set": {{Verb: Patch, Resource: DaemonSets, Namespace: "run-1", UID: "d", Overwrites: []string{"spec.minReadySeconds"}}},
		"a workload deleted":            {{Verb: Delete, Resource: DaemonSets, Namespace: "run-1", UID: "d"}},
		"all workloads deleted":         {{Verb: DeleteCollection, Resource: DaemonSets, Namespace: "run-1", Items: of("d")}},
		"a workload applied":            {{Verb: Patch, Resource: DaemonSets, Namespace: "default", Code: 201}},
	}
	for want, cases := range []map[string][]Request{allowed, forbidden} {
		for name, requests := range cases {
			for _, condensed := range []bool{false, true} {
				p := newBuilder(1)
				p.Condensed, p.Scope.Existing, p.Scope.Grants = condensed, of("kube-proxy"), []Grant{{Resource: "secrets", Namespace: "operator", Name: "certificates"}}
				for _, r := range requests {
					r.Code = max(200, r.Code)
					p.add(Event{Request: &r})
				}
				if got := broken(&p.History); !slices.Equal(got, slices.Repeat(breaks(invariants.OwnBusinessOnly), want)) {
					t.Errorf("%s: %+v", name, invariants.Check(&p.History))
				}
			}
		}
	}
}
