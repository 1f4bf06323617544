package upgrade

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/sim/bulk"
)

// builtIn is the workload if the user brings none. A new default shows best where nothing is set, and a change in how
// fields are written where most are. It has only fields that 1.22 knows.
func builtIn() []*appsv1.DaemonSet {
	bare := objects.Spec(func(spec *corev1.PodSpec) {
		*spec = corev1.PodSpec{Containers: []corev1.Container{{Name: "agent", Image: "example.com/agent"}}}
	})
	return []*appsv1.DaemonSet{bulk.Plain("bare", bare), bulk.Plain("elaborate", objects.Spec(elaborate)), bulk.Plain("host-network", bare, objects.Spec(onHost))}
}

func onHost(spec *corev1.PodSpec) {
	spec.HostNetwork, spec.HostPID, spec.HostIPC, spec.DNSPolicy = true, true, true, corev1.DNSClusterFirstWithHostNet
	spec.PriorityClassName, spec.Tolerations = "system-node-critical", []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	spec.Volumes = []corev1.Volume{{Name: "root", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/"}}}}
	c := &spec.Containers[0]
	c.Ports, c.SecurityContext = []corev1.ContainerPort{{ContainerPort: 9100}}, &corev1.SecurityContext{Privileged: new(true)}
	c.VolumeMounts = []corev1.VolumeMount{{Name: "root", MountPath: "/host", MountPropagation: new(corev1.MountPropagationBidirectional)}}
}

func elaborate(spec *corev1.PodSpec) {
	named, peers := corev1.LocalObjectReference{Name: "settings"}, &metav1.LabelSelector{MatchLabels: map[string]string{"tier": "edge"}}
	spec.ServiceAccountName, spec.AutomountServiceAccountToken, spec.PriorityClassName = "elaborate", nil, "elaborate"
	spec.TerminationGracePeriodSeconds, spec.EnableServiceLinks, spec.ShareProcessNamespace = new(int64(45)), new(false), new(true)
	spec.Hostname, spec.Subdomain, spec.ImagePullSecrets = "agent", "agents", []corev1.LocalObjectReference{named}
	spec.HostAliases = []corev1.HostAlias{{IP: "192.0.2.1", Hostnames: []string{"collector"}}}
	spec.DNSConfig = &corev1.PodDNSConfig{Searches: []string{"example.com"}, Options: []corev1.PodDNSConfigOption{{Name: "ndots", Value: new("2")}}}
	spec.Tolerations = []corev1.Toleration{{Key: "dedicated", Value: "edge", Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(60))}}
	spec.SecurityContext = &corev1.PodSecurityContext{
		RunAsUser: new(int64(1000)), RunAsNonRoot: new(true), FSGroup: new(int64(2000)), SupplementalGroups: []int64{3, 2},
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}, Sysctls: []corev1.Sysctl{{Name: "net.ipv4.tcp_syncookies", Value: "1"}},
	}
	spec.Affinity = objects.Required(objects.Term("example.com/excluded", corev1.NodeSelectorOpNotIn, "yes", "always"))
	spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution = []corev1.PreferredSchedulingTerm{{Weight: 5, Preference: objects.Term("disk", corev1.NodeSelectorOpExists)}}
	spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: peers, TopologyKey: corev1.LabelHostname}}}
	spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: peers}}
	for i, source := range []corev1.VolumeSource{
		{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory, SizeLimit: new(resource.MustParse("0.5Gi"))}},
		{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: named, Items: []corev1.KeyToPath{{Key: "a", Path: "a"}}}},
		{Secret: &corev1.SecretVolumeSource{SecretName: named.Name, Optional: new(true)}},
		{DownwardAPI: &corev1.DownwardAPIVolumeSource{Items: []corev1.DownwardAPIVolumeFile{{Path: "labels", FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.labels"}}}}},
		{Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: "token", Audience: "collector"}}}}},
		{CSI: &corev1.CSIVolumeSource{Driver: "example.com"}},
		{Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
		}}}},
	} {
		name := fmt.Sprint("volume-", i)
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
		spec.Containers[0].VolumeMounts = append(spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: name, MountPath: "/" + name, ReadOnly: i > 0})
	}
	spec.InitContainers = []corev1.Container{{Name: "prepare", Image: "example.com/prepare:latest", Command: []string{"prepare", "<a & b>"}}}
	elaborateContainer(&spec.Containers[0], named)
}

func elaborateContainer(c *corev1.Container, named corev1.LocalObjectReference) {
	run := &corev1.ExecAction{Command: []string{"check"}}
	c.WorkingDir, c.Stdin, c.TerminationMessagePolicy = "/work", true, corev1.TerminationMessageFallbackToLogsOnError
	c.Ports = []corev1.ContainerPort{{Name: "metrics", ContainerPort: 9090}, {Name: "logs", ContainerPort: 514, Protocol: corev1.ProtocolUDP}}
	c.EnvFrom = []corev1.EnvFromSource{{Prefix: "SET_", ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: named}}}
	c.Env = append(c.Env, corev1.EnvVar{Name: "EMPTY"},
		corev1.EnvVar{Name: "MEMORY", ValueFrom: &corev1.EnvVarSource{ResourceFieldRef: &corev1.ResourceFieldSelector{Resource: "limits.memory"}}},
		corev1.EnvVar{Name: "KEY", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: named, Key: "key"}}})
	c.Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1e8"), corev1.ResourceEphemeralStorage: resource.MustParse("1024Mi")}
	c.LivenessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromString("metrics")}}}
	c.StartupProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{Exec: run}, FailureThreshold: 30}
	c.Lifecycle = &corev1.Lifecycle{PostStart: &corev1.LifecycleHandler{Exec: run}, PreStop: &corev1.LifecycleHandler{HTTPGet: &corev1.HTTPGetAction{Port: intstr.FromInt32(9090)}}}
	c.SecurityContext = &corev1.SecurityContext{
		ReadOnlyRootFilesystem: new(true), AllowPrivilegeEscalation: new(false), SELinuxOptions: &corev1.SELinuxOptions{Level: "s0"},
		Capabilities: &corev1.Capabilities{Add: []corev1.Capability{"NET_BIND_SERVICE"}, Drop: []corev1.Capability{"ALL"}},
	}
}
