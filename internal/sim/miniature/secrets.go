package miniature

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// meaningfulAnnotations begins the keys whose values the API server checks, or that admission, the scheduler or a
// controller acts on. None of them holds free text.
var meaningfulAnnotations = []string{
	corev1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix,
	"container.seccomp.security.alpha.kubernetes.io/",
	"seccomp.security.alpha.kubernetes.io/pod",
	"scheduler.alpha.kubernetes.io/",
	corev1.PodDeletionCost,
	"cluster-autoscaler.kubernetes.io/",
	"karpenter.sh/do-not-",
	"kubernetes.io/ingress-bandwidth",
	"kubernetes.io/egress-bandwidth",
	"kubectl.kubernetes.io/default-container",
	"openshift.io/required-scc",
}

// switchValues are no secret in any annotation. Webhooks read them, as in sidecar.istio.io/inject: "false".
var switchValues = []string{"true", "false", "enabled", "disabled"}

// contentHash matches the suffix that kustomize derives from a generated Secret's content.
var contentHash = regexp.MustCompile(`-[245-9bcdfghkmt]{10}$`)

// maskSecrets replaces each value of a template that could be secret with as many x as it has bytes. No container of
// the template ever runs, so nothing reads these values.
func maskSecrets(template *corev1.PodTemplateSpec) {
	for key, value := range template.Annotations {
		meaningful := slices.ContainsFunc(meaningfulAnnotations, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
		if !meaningful && !slices.Contains(switchValues, value) {
			template.Annotations[key] = masked(value)
		}
	}
	spec := &template.Spec
	for i := range spec.InitContainers {
		maskContainer(&spec.InitContainers[i])
	}
	for i := range spec.Containers {
		maskContainer(&spec.Containers[i])
	}
	for i := range spec.EphemeralContainers {
		maskContainer((*corev1.Container)(&spec.EphemeralContainers[i].EphemeralContainerCommon))
	}
	for i := range spec.Volumes {
		maskVolume(&spec.Volumes[i].VolumeSource)
	}
	for i := range spec.ImagePullSecrets {
		maskHash(&spec.ImagePullSecrets[i].Name)
	}
	if spec.SecurityContext != nil {
		maskWindows(spec.SecurityContext.WindowsOptions)
	}
}

func maskContainer(c *corev1.Container) {
	maskList(c.Command)
	maskList(c.Args)
	for i := range c.Env {
		env := &c.Env[i]
		env.Value = masked(env.Value)
		if env.ValueFrom != nil && env.ValueFrom.SecretKeyRef != nil {
			maskHash(&env.ValueFrom.SecretKeyRef.Name)
		}
	}
	for _, from := range c.EnvFrom {
		if from.SecretRef != nil {
			maskHash(&from.SecretRef.Name)
		}
	}
	for _, probe := range []*corev1.Probe{c.LivenessProbe, c.ReadinessProbe, c.StartupProbe} {
		if probe != nil {
			maskHandler(probe.Exec, probe.HTTPGet)
		}
	}
	if c.Lifecycle != nil {
		for _, hook := range []*corev1.LifecycleHandler{c.Lifecycle.PostStart, c.Lifecycle.PreStop} {
			if hook != nil {
				maskHandler(hook.Exec, hook.HTTPGet)
			}
		}
	}
	if c.SecurityContext != nil {
		maskWindows(c.SecurityContext.WindowsOptions)
	}
}

func maskHandler(exec *corev1.ExecAction, get *corev1.HTTPGetAction) {
	if exec != nil {
		maskList(exec.Command)
	}
	if get == nil {
		return
	}
	if get.Path != "" {
		get.Path = "/" + masked(get.Path[1:])
	}
	for i := range get.HTTPHeaders {
		get.HTTPHeaders[i].Value = masked(get.HTTPHeaders[i].Value)
	}
}

func maskVolume(v *corev1.VolumeSource) {
	if v.CSI != nil {
		maskMap(v.CSI.VolumeAttributes)
	}
	if v.FlexVolume != nil {
		maskMap(v.FlexVolume.Options)
	}
	if repo := v.GitRepo; repo != nil {
		repo.Repository = masked(repo.Repository)
	}
	if v.Secret != nil {
		maskHash(&v.Secret.SecretName)
	}
	if v.Projected == nil {
		return
	}
	for _, source := range v.Projected.Sources {
		if source.Secret != nil {
			maskHash(&source.Secret.Name)
		}
		if source.PodCertificate != nil {
			maskMap(source.PodCertificate.UserAnnotations)
		}
	}
}

func maskWindows(options *corev1.WindowsSecurityContextOptions) {
	if options != nil && options.GMSACredentialSpec != nil {
		*options.GMSACredentialSpec = masked(*options.GMSACredentialSpec)
	}
}

// maskHash masks the hash in a Secret's name, against which guesses at its content could be tested.
func maskHash(name *string) { *name = contentHash.ReplaceAllString(*name, "-xxxxxxxxxx") }

func maskList(values []string) {
	for i, value := range values {
		values[i] = masked(value)
	}
}

func maskMap(values map[string]string) {
	for key, value := range values {
		values[key] = masked(value)
	}
}

func masked(value string) string { return strings.Repeat("x", len(value)) }

// besideSecret matches the key of an unknown field in an environment variable or a header.
var besideSecret = regexp.MustCompile(`(?s)(\.(?:env|httpHeaders)\[\d+\]\.).*`)

// maskField masks a path whose last key may be part of a value, as in {name: TOKEN, value: first,second}.
func maskField(path string) string { return besideSecret.ReplaceAllString(path, "$1…") }
