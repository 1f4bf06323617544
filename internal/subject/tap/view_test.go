package tap_test

import (
	"io"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/internal/testenv/testcluster"
)

func TestEachCopySeesOnlyItsOwnSpecs(t *testing.T) {
	g, ctx, create := NewWithT(t), t.Context(), metav1.CreateOptions{}
	upstream, direct := testcluster.Start(t)
	core := direct.CoreV1()
	addSpec := func(name string) {
		g.Expect(core.Namespaces().Create(ctx, objects.Namespace(name, "fleet"), create)).Error().To(Succeed())
		g.Expect(core.Nodes().Create(ctx, objects.Node(name, "fleet", name, objects.Label(objects.SpecLabel, name)), create)).Error().To(Succeed())
		g.Expect(core.ConfigMaps(name).Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, create)).Error().To(Succeed())
		g.Expect(direct.AppsV1().DaemonSets(name).Create(ctx, objects.DaemonSet(name, name), create)).Error().To(Succeed())
	}
	g.Expect(core.ConfigMaps("default").Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "settings"}}, create)).Error().To(Succeed())
	addSpec("shared")
	addSpec("own")
	class := &nodev1.RuntimeClass{ObjectMeta: objects.Namespace("shared", "fleet").ObjectMeta, Handler: "runc"}
	g.Expect(direct.NodeV1().RuntimeClasses().Create(ctx, class, create)).Error().To(Succeed())

	main, err := tap.Start(upstream, "127.0.0.1", io.Discard)
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { g.Expect(main.Close()).To(Succeed()) }()
	main.SetView(tap.View{Hidden: []string{"own", "later"}})
	own, err := main.Another(tap.View{Only: "own", Hidden: []string{"shared", "later"}})
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { g.Expect(own.Close()).To(Succeed()) }()
	through := func(proxy *tap.Tap) kubernetes.Interface {
		access := proxy.Access()
		return kubernetes.NewForConfigOrDie(&rest.Config{Host: access.URL, BearerToken: access.Token, TLSClientConfig: rest.TLSClientConfig{CAData: access.CA}})
	}
	names := func(list runtime.Object, err error) (found []string) {
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(meta.EachListItem(list, func(item runtime.Object) error {
			found = append(found, item.(metav1.Object).GetName())
			return nil
		})).To(Succeed())
		return found
	}

	var all metav1.ListOptions
	for _, c := range []struct {
		proxy        *tap.Tap
		sees, hidden string
	}{{main, "shared", "own"}, {own, "own", "shared"}} {
		client, butNotTheOther := through(c.proxy), And(ContainElement(c.sees), Not(ContainElement(c.hidden)))
		g.Expect(names(client.CoreV1().Nodes().List(ctx, all))).To(ConsistOf(c.sees))
		g.Expect(names(client.AppsV1().DaemonSets("").List(ctx, all))).To(ConsistOf(c.sees))
		g.Expect(names(client.CoreV1().ConfigMaps("").List(ctx, all))).To(And(butNotTheOther, ContainElement("settings")))
		g.Expect(names(client.CoreV1().Namespaces().List(ctx, all))).To(And(butNotTheOther, ContainElement("kube-system")))
		g.Expect(names(client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: "absent"}))).To(BeEmpty())
	}
	g.Expect(names(through(main).NodeV1().RuntimeClasses().List(ctx, all))).To(ConsistOf("shared"))
	g.Expect(names(through(own).NodeV1().RuntimeClasses().List(ctx, all))).To(BeEmpty())

	// A list in pages has each object once.
	g.Expect(direct.AppsV1().DaemonSets("own").Create(ctx, objects.DaemonSet("second", "own"), create)).Error().To(Succeed())
	daemonSets := through(own).AppsV1().DaemonSets("")
	first, err := daemonSets.List(ctx, metav1.ListOptions{Limit: 1})
	g.Expect(names(first, err)).To(ConsistOf("own"))
	g.Expect(names(daemonSets.List(ctx, metav1.ListOptions{Limit: 1, Continue: first.Continue}))).To(ConsistOf("second"))

	nodes, err := through(own).CoreV1().Nodes().Watch(ctx, all)
	g.Expect(err).NotTo(HaveOccurred())
	defer nodes.Stop()
	g.Expect(<-nodes.ResultChan()).To(HaveField("Object.ObjectMeta.Name", "own"))
	addSpec("later")
	g.Expect(core.Nodes().Delete(ctx, "own", metav1.DeleteOptions{})).To(Succeed())
	g.Expect(<-nodes.ResultChan()).To(And(HaveField("Type", BeEquivalentTo("DELETED")), HaveField("Object.ObjectMeta.Name", "own")))
}
