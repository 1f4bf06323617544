package suites_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/testenv/testcluster"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/rollcall/rollcall/fixtures"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/oracle/judge"
	"github.com/rollcall/rollcall/internal/sys/credentials"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites"
)

// fleetwideProfile is for a kind that shares no field name with apps/v1, lacks most, and owns its pods through an
// apps/v1 DaemonSet. Its controller is this test's executable, and the reference controller behind that.
const fleetwideProfile = `name: fleetwide
command: [%q, fleetwide, %s]
manifests: [%q]
env: {TMPDIR: $(SCRATCH)}
qps: 5000
workload:
  group: example.com
  version: v1
  kind: Fleetwide
  through: {group: apps, version: v1, kind: DaemonSet}
  base: {spec: {tier: node}}
  fields:
    {template: spec.pod, selector: spec.pick, maxUnavailable: spec.pace.down, strategy: ~, maxSurge: ~, minReadySeconds: ~, revisionHistoryLimit: ~}
  status:
    {desiredNumberScheduled: status.wanted, numberReady: status.up, currentNumberScheduled: ~, updatedNumberScheduled: ~,
     numberAvailable: ~, numberUnavailable: ~, numberMisscheduled: ~, observedGeneration: ~, conditions: ~, collisionCount: ~}
`

type fleetwide struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Pod  corev1.PodTemplateSpec `json:"pod"`
		Pick *metav1.LabelSelector  `json:"pick"`
		Pace struct {
			Down *intstr.IntOrString `json:"down"`
		} `json:"pace"`
	} `json:"spec"`
}

var fleetwides = schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "fleetwides"}

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "fleetwide" {
		log.Fatal(serveFleetwides(context.Background(), os.Getenv("KUBECONFIG"), os.Args[2]))
	}
	if len(os.Args) == 3 && os.Args[1] == "stuck" {
		log.Fatal(getStuck(context.Background(), os.Getenv("KUBECONFIG"), os.Args[2]))
	}
	os.Exit(m.Run())
}

func serveFleetwides(ctx context.Context, kubeconfig, behind string) error {
	subject, err := fixtures.Resolver{VersionOnly: true}.Resolve(ctx, fixtures.Choice{Controller: behind})
	if err != nil {
		return err
	}
	if _, err := subject.Start(ctx, kubeconfig, "/dev/stderr"); err != nil {
		return err
	}
	config, err := credentials.Load(kubeconfig)
	if err != nil {
		return err
	}
	client, anyKind := kubernetes.NewForConfigOrDie(config), dynamic.NewForConfigOrDie(config)
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedItemBasedRateLimiter[cache.ObjectName]())
	wake := func(object any) {
		name, _ := cache.DeletionHandlingObjectToName(object)
		queue.Add(name)
	}
	for _, informer := range []cache.SharedIndexInformer{
		dynamicinformer.NewDynamicSharedInformerFactory(anyKind, 0).ForResource(fleetwides).Informer(),
		informers.NewSharedInformerFactory(client, 0).Apps().V1().DaemonSets().Informer(),
	} {
		if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: wake, UpdateFunc: func(_, o any) { wake(o) }, DeleteFunc: wake}); err != nil {
			return err
		}
		go informer.RunWithContext(ctx)
	}
	for {
		name, _ := queue.Get()
		if err := syncFleetwide(ctx, client, anyKind.Resource(fleetwides).Namespace(name.Namespace), name); err != nil && !apierrors.IsNotFound(err) {
			queue.AddRateLimited(name)
		}
		queue.Done(name)
	}
}

func syncFleetwide(ctx context.Context, client kubernetes.Interface, own dynamic.ResourceInterface, name cache.ObjectName) error {
	object, err := own.Get(ctx, name.Name, metav1.GetOptions{})
	if err != nil || object.GetDeletionTimestamp() != nil {
		return err
	}
	var f fleetwide
	if err := kruntime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &f); err != nil {
		return err
	}
	ds := &appsv1.DaemonSet{TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "DaemonSet"}, Spec: appsv1.DaemonSetSpec{
		Selector: f.Spec.Pick, Template: f.Spec.Pod,
		UpdateStrategy: appsv1.DaemonSetUpdateStrategy{RollingUpdate: &appsv1.RollingUpdateDaemonSet{MaxUnavailable: f.Spec.Pace.Down}},
	}}
	ds.Name, ds.OwnerReferences = f.Name, []metav1.OwnerReference{*metav1.NewControllerRef(&f, object.GroupVersionKind())}
	text, err := json.Marshal(ds)
	if err != nil {
		return err
	}
	if ds, err = client.AppsV1().DaemonSets(f.Namespace).Patch(ctx, f.Name, types.ApplyPatchType, text, metav1.PatchOptions{FieldManager: "fleetwide"}); err != nil {
		return err
	}
	status := fmt.Appendf(nil, `{"status": {"wanted": %d, "up": %d}}`, ds.Status.DesiredNumberScheduled, ds.Status.NumberReady)
	_, err = own.Patch(ctx, f.Name, types.MergePatchType, status, metav1.PatchOptions{}, "status")
	return err
}

func writeFleetwideProfile(t *testing.T, behind string, changes ...string) string {
	g := NewWithT(t)
	self, err := os.Executable()
	g.Expect(err).NotTo(HaveOccurred())
	crd, err := filepath.Abs("testdata/fleetwide.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	path := filepath.Join(t.TempDir(), "profile.yaml")
	g.Expect(os.WriteFile(path, []byte(strings.NewReplacer(changes...).Replace(fmt.Sprintf(fleetwideProfile, self, behind, crd))), 0o644)).To(Succeed())
	return path
}

func TestAWorkloadWithOtherNamesAndAnIntermediateOwner(t *testing.T) {
	testcluster.SkipIfShort(t)
	const unsupported = "rollout/on-delete|surge/replaces|observed-generation|orphans-adopted"
	const focus = "one-pod-per-node|carried-whole|max-unavailable|bad-templates|duplicate-removed$|name-their-owner|takes-everything|counts-nodes|resync/node-added|follows-taint-added|wrong-counter|" + unsupported
	for behind, failing := range map[string][]string{"reference": nil, "reference+budget-one-over": {"rollout/max-unavailable", "rollout/budget-across-bad-templates"}} {
		t.Run(behind, func(t *testing.T) {
			t.Parallel()
			g, report := NewWithT(t), run(t, suites.Options{Controller: writeFleetwideProfile(t, behind), Focus: focus})
			for _, spec := range report.Specs {
				want := results.Pass
				if slices.Contains(failing, spec.ID) {
					want = results.Fail
					g.Expect(spec.Evidence).To(ContainElement(HaveField("Invariant", "availability-budget")))
				} else if regexp.MustCompile(unsupported).MatchString(spec.ID) {
					want = results.Unsupported
				}
				g.Expect(spec.Outcome).To(Equal(want), spec.ID+"\n"+spec.Explain())
				if want != results.Unsupported {
					stored, err := history.Load(filepath.Join(report.Dir, spec.History))
					g.Expect(err).To(Succeed())
					broken := lists.Without(results.InvariantsOf(spec.Evidence), "") // The spec's own assertion names no invariant.
					g.Expect(results.InvariantsOf(judge.Violations(stored))).To(ConsistOf(broken), "the stored history of "+spec.ID)
				}
			}
		})
	}
}

func TestAMappingThatTheAPIServerRefusesIsWrongInput(t *testing.T) {
	testcluster.SkipIfShort(t)
	t.Parallel()
	_, err := suites.Run(t.Context(), suites.Options{Controller: writeFleetwideProfile(t, "reference", "spec.pace.down", "spec.pace.out"), Out: t.TempDir()})
	NewWithT(t).Expect(err).To(And(MatchError(usage.Is, "wrong usage"), MatchError(ContainSubstring(`unknown field "spec.pace.out"`))))
}
