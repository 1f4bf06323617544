package launch

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kruntime "k8s.io/apimachinery/pkg/runtime"

	"github.com/rollcall/rollcall/internal/subject/profile"
	"github.com/rollcall/rollcall/internal/sys/credentials"
)

const (
	// PodImage is the name under which the subject's image is on its node.
	PodImage = "rollcall.test/subject:1"
	// serviceAccountPath is where a client looks for its in-cluster configuration.
	serviceAccountPath = "/var/run/secrets/kubernetes.io/serviceaccount"
	credentialsSecret  = "rollcall-subject"
	scratchPath        = "/rollcall-scratch"
)

// extractPod takes the workload that runs the image out of the objects, and returns its pod with that container
// first. rollcall runs the pod itself, so that it sees a crash and can kill it.
func extractPod(p *profile.Profile, objects []profile.Object) (*corev1.Pod, []profile.Object, error) {
	var unmatched error
	for at, object := range objects {
		template, err := templateOf(object)
		if err != nil {
			return nil, nil, object.Position.Errorf("this %s has no valid pod: %v", object.GetKind(), err)
		} else if template == nil {
			continue
		}
		containers := template.Spec.Containers
		if own := slices.IndexFunc(containers, func(c corev1.Container) bool { return repository(c.Image) == repository(p.Image) }); own >= 0 {
			containers[0], containers[own] = containers[own], containers[0]
			return &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
				Namespace: cmp.Or(object.GetNamespace(), metav1.NamespaceDefault), Labels: template.Labels, Annotations: template.Annotations,
			}}, slices.Delete(objects, at, at+1), nil
		}
		unmatched = object.Position.Errorf("no container of this %s, or of another, has the profile's image %s", object.GetKind(), p.Image)
	}
	bare := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "subject"}}}}
	return bare, objects, unmatched
}

func templateOf(object profile.Object) (*corev1.PodTemplateSpec, error) {
	content := object.Object
	switch object.GetAPIVersion() + " " + object.GetKind() {
	case "apps/v1 Deployment", "apps/v1 StatefulSet", "apps/v1 DaemonSet":
		content, _, _ = unstructured.NestedMap(object.Object, "spec", "template")
	case "v1 Pod":
	default:
		return nil, nil
	}
	template := &corev1.PodTemplateSpec{}
	return template, kruntime.DefaultUnstructuredConverter.FromUnstructured(content, template)
}

// repository is the last part of an image's name, without its tag.
func repository(image string) string {
	image, _, _ = strings.Cut(image, "@")
	image, _, _ = strings.Cut(path.Base(image), ":")
	return image
}

// preparePod gives the pod the tap in place of the API server, both as a kubeconfig and as the in-cluster configuration.
func (i *Installation) preparePod(ctx context.Context) error {
	kubeconfig, err := os.ReadFile(i.options.Kubeconfig)
	if err != nil {
		return err
	}
	config, err := credentials.Load(i.options.Kubeconfig)
	if err != nil {
		return err
	}
	server, err := url.Parse(config.Host)
	if err != nil {
		return err
	}
	namespace, spec := i.pod.Namespace, &i.pod.Spec
	_, err = i.client.CoreV1().Secrets(namespace).Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: credentialsSecret}, Data: map[string][]byte{
		"kubeconfig": kubeconfig, "token": []byte(config.BearerToken), "ca.crt": config.CAData, "namespace": []byte(namespace),
	}}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("giving the subject's pod its access: %w", err)
	}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: cmp.Or(spec.ServiceAccountName, "default")}}
	if _, err := i.client.CoreV1().ServiceAccounts(namespace).Create(ctx, account, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	for _, seat := range i.replicaVariables {
		seat[profile.Kubeconfig], seat[profile.Scratch] = serviceAccountPath+"/kubeconfig", scratchPath
		seat["KUBERNETES_SERVICE_HOST"], seat["KUBERNETES_SERVICE_PORT"] = server.Hostname(), server.Port()
	}
	i.pod.GenerateName = credentialsSecret + "-"
	spec.NodeName, spec.NodeSelector, spec.Affinity = i.options.Node, nil, nil
	spec.RestartPolicy, spec.AutomountServiceAccountToken = corev1.RestartPolicyNever, new(false)
	spec.Volumes = append(spec.Volumes,
		corev1.Volume{Name: credentialsSecret, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: credentialsSecret}}},
		corev1.Volume{Name: "rollcall-scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
	own := &spec.Containers[0]
	own.Image, own.ImagePullPolicy = PodImage, corev1.PullNever
	own.LivenessProbe, own.StartupProbe = nil, nil // A busy machine must not get the subject killed.
	own.VolumeMounts = append(own.VolumeMounts, corev1.VolumeMount{Name: credentialsSecret, MountPath: serviceAccountPath}, corev1.VolumeMount{Name: "rollcall-scratch", MountPath: scratchPath})
	if len(i.profile.Command) > 0 {
		own.Command, own.Args = i.profile.Command, nil
	}
	return nil
}

// podFor leaves $(NAME) in the command to the kubelet.
func (i *Installation) podFor(c Replica) *corev1.Pod {
	pod := i.pod.DeepCopy()
	own := &pod.Spec.Containers[0]
	own.Args = append(own.Args, i.extraArgs(c)...)
	for _, pair := range i.profile.Environment(i.variables(c)).Environ() {
		name, value, _ := strings.Cut(pair, "=")
		own.Env = append(own.Env, corev1.EnvVar{Name: name, Value: profile.Literal(value)})
	}
	return pod
}
