package miniature

import (
	"reflect"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// meaningfulAnnotations lists the key prefixes of the annotations that the API server validates, or that admission, the scheduler
// or a controller acts on. None of them holds free text.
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

// flagValues are never secret, in any annotation. Webhooks read them, as in sidecar.istio.io/inject: "false".
var flagValues = []string{"true", "false", "enabled", "disabled"}

// contentHash matches the suffix that kustomize derives from a generated Secret's content.
var contentHash = regexp.MustCompile(`-[245-9bcdfghkmt]{10}$`)

// maskSecrets replaces each value of a template that could be secret with as many x as it has bytes. No container of
// the template ever runs, so nothing reads these values.
func maskSecrets(template *corev1.PodTemplateSpec) {
	for key, value := range template.Annotations {
		meaningful := slices.ContainsFunc(meaningfulAnnotations, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
		if !meaningful && !slices.Contains(flagValues, value) {
			template.Annotations[key] = masked(value)
		}
	}
	walk(reflect.ValueOf(&template.Spec), maskStruct)
}

// walk calls visit with the address of each struct and each pointer that is reachable from value through exported fields, pointers and slices.
func walk(value reflect.Value, visit func(any)) {
	switch value.Kind() {
	case reflect.Pointer:
		if value.CanAddr() && value.CanInterface() {
			visit(value.Addr().Interface())
		}
		walk(value.Elem(), visit)
	case reflect.Slice:
		for i := range value.Len() {
			walk(value.Index(i), visit)
		}
	case reflect.Struct:
		if value.CanInterface() {
			visit(value.Addr().Interface())
			for _, field := range value.Fields() {
				walk(field, visit)
			}
		}
	}
}

// maskStruct has a case for each type in a pod spec with a field that could be secret.
func maskStruct(pointer any) {
	switch s := pointer.(type) {
	case *corev1.Container:
		maskList(s.Command)
		maskList(s.Args)
	case *corev1.EphemeralContainerCommon:
		maskList(s.Command)
		maskList(s.Args)
	case *corev1.ExecAction:
		maskList(s.Command)
	case *corev1.EnvVar:
		s.Value = masked(s.Value)
	case *corev1.HTTPHeader:
		s.Value = masked(s.Value)
	case *corev1.HTTPGetAction:
		if s.Path != "" {
			s.Path = "/" + masked(s.Path[1:])
		}
	case *corev1.WindowsSecurityContextOptions:
		if s.GMSACredentialSpec != nil {
			s.GMSACredentialSpec = new(masked(*s.GMSACredentialSpec))
		}
	case *corev1.GitRepoVolumeSource:
		s.Repository = masked(s.Repository)
	case *corev1.CSIVolumeSource:
		maskMap(s.VolumeAttributes)
	case *corev1.FlexVolumeSource:
		maskMap(s.Options)
	case *corev1.PodCertificateProjection:
		maskMap(s.UserAnnotations)
	case *corev1.SecretKeySelector:
		maskHash(&s.Name)
	case *corev1.SecretEnvSource:
		maskHash(&s.Name)
	case *corev1.SecretProjection:
		maskHash(&s.Name)
	case *corev1.SecretVolumeSource:
		maskHash(&s.SecretName)
	case *corev1.AzureFileVolumeSource:
		maskHash(&s.SecretName)
	case **corev1.LocalObjectReference: // In a pod spec, a pointer to this type is always a volume's reference to a Secret.
		if *s != nil {
			maskHash(&(*s).Name)
		}
	case *corev1.PodSpec:
		for i := range s.ImagePullSecrets {
			maskHash(&s.ImagePullSecrets[i].Name)
		}
	}
}

// maskHash masks the content hash in a Secret's name, since guesses at the content could be checked against it.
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

// unknownFieldNearValue matches the path of an unknown field in an environment variable or an HTTP header.
var unknownFieldNearValue = regexp.MustCompile(`(?s)(\.(?:env|httpHeaders)\[\d+\]\.).*`)

// maskField masks a field path whose last key may be part of a value, as in {name: TOKEN, value: first,second}.
func maskField(path string) string { return unknownFieldNearValue.ReplaceAllString(path, "$1…") }
