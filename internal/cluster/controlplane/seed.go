package controlplane

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/rollcall/rollcall/internal/cluster/controlplane/internal/etcd"
)

// concurrentPuts lets etcd commit many writes at once.
const concurrentPuts = 128

// Seed creates new nodes and pods by writing them straight into etcd, which takes a fraction of the time that the API server needs. Nothing validates
// or admits them, but they are watched like any others. Seed returns errors.ErrUnsupported if the user's arguments may have changed how objects
// are admitted or stored.
func (p *Plane) Seed(ctx context.Context, objects []runtime.Object) error {
	if slices.ContainsFunc(p.options.Binaries.Args.APIServer, func(arg string) bool { return !strings.HasPrefix(arg, "--feature-gates=") }) {
		return errors.ErrUnsupported
	}
	dial := func(ctx context.Context, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", p.path(etcd.Socket))
	}
	probe, err := dial(ctx, "")
	if err != nil { // The whole path may be too long for a socket's address.
		return errors.Join(errors.ErrUnsupported, err)
	}
	probe.Close()
	conn, err := grpc.NewClient("passthrough:etcd", grpc.WithContextDialer(dial), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	err = putAll(ctx, etcdserverpb.NewKVClient(conn), objects)
	if err := errors.Join(err, conn.Close()); err != nil {
		return fmt.Errorf("writing objects into etcd: %w", err)
	}
	return nil
}

// putAll gives each object a revision of its own. A watch that resumes in the middle of a transaction would miss the rest.
func putAll(ctx context.Context, store etcdserverpb.KVClient, objects []runtime.Object) error {
	encoder := scheme.Codecs.EncoderForVersion(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), corev1.SchemeGroupVersion)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentPuts)
	for _, object := range objects {
		group.Go(func() error {
			var key string
			var meta *metav1.ObjectMeta
			switch stored := object.DeepCopyObject().(type) {
			case *corev1.Node:
				key, object, meta = "/registry/minions/"+stored.Name, stored, &stored.ObjectMeta
			case *corev1.Pod:
				key, object, meta = "/registry/pods/"+stored.Namespace+"/"+stored.Name, stored, &stored.ObjectMeta
			default:
				return fmt.Errorf("a %T can't be seeded", object)
			}
			meta.UID, meta.CreationTimestamp = uuid.NewUUID(), metav1.Now()
			value, err := runtime.Encode(encoder, object)
			if err == nil {
				_, err = store.Put(ctx, &etcdserverpb.PutRequest{Key: []byte(key), Value: value})
			}
			return err
		})
	}
	return group.Wait()
}
