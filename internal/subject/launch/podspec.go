package launch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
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
	scratchVolume      = "rollcall-scratch"
	scratchPath        = "/" + scratchVolume
)

// extractPod removes the workload that runs the profile's image from objects, and returns its pod with the subject's container
// first, or a bare pod if there is no workload. rollcall runs the pod itself, so that it sees a crash and can kill it.
func extractPod(p *profile.Profile, objects []profile.Object) (*corev1.Pod, []profile.Object, error) {
	var unmatched error
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault}}
	isSubject := func(c corev1.Container) bool { return repository(c.Image) == repository(p.Image) }
	for index, object := range objects {
		template, err := templateOf(object)
		if err != nil {
			return nil, nil, object.Position.Errorf("this %s has no valid pod: %v", object.GetKind(), err)
		} else if template == nil {
			continue
		}
		containers := template.Spec.Containers
		if subject := slices.IndexFunc(containers, isSubject); subject >= 0 {
			containers[0], containers[subject] = containers[subject], containers[0]
			pod.Namespace = cmp.Or(object.GetNamespace(), pod.Namespace)
			pod.Labels, pod.Annotations, pod.Spec = template.Labels, template.Annotations, template.Spec
			return pod, slices.Delete(objects, index, index+1), nil
		}
		unmatched = object.Position.Errorf("no container of this %s, or of another, has the profile's image %s", object.GetKind(), p.Image)
	}
	pod.Spec.Containers = []corev1.Container{{Name: "subject"}}
	return pod, objects, unmatched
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

// repository returns the last element of an image's name, without its tag or digest.
func repository(image string) string {
	image, _, _ = strings.Cut(image, "@")
	image, _, _ = strings.Cut(path.Base(image), ":")
	return image
}

// preparePod points the pod at the tap instead of the API server, both by a kubeconfig and by the in-cluster configuration.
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
	core, namespace := i.client.CoreV1(), i.pod.Namespace
	access := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: credentialsSecret}, Data: map[string][]byte{
		"kubeconfig": kubeconfig, "token": []byte(config.BearerToken), "ca.crt": config.CAData, "namespace": []byte(namespace),
	}}
	if _, err := core.Secrets(namespace).Create(ctx, access, metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("creating the credentials of the subject's pod: %w", err)
	}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: cmp.Or(i.pod.Spec.ServiceAccountName, "default")}}
	if _, err := core.ServiceAccounts(namespace).Create(ctx, account, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	for _, variables := range i.replicaVariables {
		variables[profile.Kubeconfig] = serviceAccountPath + "/kubeconfig"
		variables[profile.Scratch] = scratchPath
		variables["KUBERNETES_SERVICE_HOST"], variables["KUBERNETES_SERVICE_PORT"] = server.Hostname(), server.Port()
	}
	i.pod.GenerateName = credentialsSecret + "-"
	adaptPodSpec(&i.pod.Spec, i.options.Node, i.profile.Command)
	return nil
}

// adaptPodSpec makes a pod run once on the given node, with the credentials and the scratch directory mounted.
func adaptPodSpec(spec *corev1.PodSpec, node string, command []string) {
	spec.NodeName, spec.NodeSelector, spec.Affinity = node, nil, nil
	spec.RestartPolicy = corev1.RestartPolicyNever
	spec.AutomountServiceAccountToken = new(false)
	secret := &corev1.SecretVolumeSource{SecretName: credentialsSecret}
	spec.Volumes = append(spec.Volumes,
		corev1.Volume{Name: credentialsSecret, VolumeSource: corev1.VolumeSource{Secret: secret}},
		corev1.Volume{Name: scratchVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
	subject := &spec.Containers[0]
	subject.Image, subject.ImagePullPolicy = PodImage, corev1.PullNever
	subject.LivenessProbe, subject.StartupProbe = nil, nil // A busy machine must not get the subject killed.
	subject.VolumeMounts = append(subject.VolumeMounts,
		corev1.VolumeMount{Name: credentialsSecret, MountPath: serviceAccountPath},
		corev1.VolumeMount{Name: scratchVolume, MountPath: scratchPath})
	if len(command) > 0 {
		subject.Command, subject.Args = command, nil
	}
}

// podFor returns the pod of a replica. It leaves $(NAME) in the command for the kubelet to expand.
func (i *Installation) podFor(replica Replica) *corev1.Pod {
	pod := i.pod.DeepCopy()
	subject := &pod.Spec.Containers[0]
	subject.Args = append(subject.Args, i.extraArgs(replica)...)
	environment := i.environment(replica)
	for _, name := range slices.Sorted(maps.Keys(environment)) {
		subject.Env = append(subject.Env, corev1.EnvVar{Name: name, Value: profile.Escape(environment[name])})
	}
	return pod
}
