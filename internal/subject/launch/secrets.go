package launch

import (
	"encoding/base64"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/rollcall/rollcall/internal/subject/profile"
	"github.com/rollcall/rollcall/internal/sys/credentials"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/secret"
)

// addCredentialSecrets registers the cluster's credentials, which a subject may print from its kubeconfig.
func addCredentialSecrets(options InstallOptions) error {
	subject, err := credentials.Load(options.Kubeconfig)
	if err != nil {
		return err
	}
	for _, config := range []*rest.Config{options.AdminConfig, subject} {
		secret.AddToken(config.BearerToken)
		secret.Add(config.Password)
		secret.Add(string(config.KeyData))
	}
	return nil
}

// addObjectSecrets registers the values of the Secrets among the manifests, which the subject can read.
func addObjectSecrets(objects []profile.Object) {
	for _, object := range objects {
		if object.GetAPIVersion() != "v1" || object.GetKind() != "Secret" {
			continue
		}
		// The API server rejects a Secret that has other types here.
		plain, _, _ := unstructured.NestedStringMap(object.Object, "stringData")
		encoded, _, _ := unstructured.NestedStringMap(object.Object, "data")
		for _, value := range plain {
			secret.AddValue(value)
		}
		for _, text := range encoded {
			if value, err := base64.StdEncoding.DecodeString(text); err == nil {
				secret.AddValue(string(value))
			}
		}
	}
}

func addPodSecrets(pod *corev1.Pod) {
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		variables := profile.Variables{}
		for _, variable := range c.Env {
			secret.AddVariable(variable.Name, variable.Value)
			variables[variable.Name] = profile.ExpandLikeKubelet(variable.Value, variables)
			secret.AddVariable(variable.Name, variables[variable.Name])
		}
		args := slices.Concat(c.Command, c.Args)
		secret.AddArgs(args)
		secret.AddArgs(lists.Map(args, func(arg string) string { return profile.ExpandLikeKubelet(arg, variables) }))
	}
}
