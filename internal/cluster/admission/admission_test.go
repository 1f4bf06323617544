package admission

import (
	"errors"
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOnlyADenialByAdmissionIsARejection(t *testing.T) {
	for message, want := range map[string]bool{
		`pods "a" is forbidden: violates PodSecurity "restricted:latest": host namespaces`:                  true,
		`pods "a" is forbidden: exceeded quota: pods, requested: pods=1`:                                    true,
		`pods "a-" is forbidden: unable to validate against any security context constraint: []`:            true,
		`pods "a" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no`:          true,
		`admission webhook "policy.example.com" denied the request: no`:                                     true,
		`pods is forbidden: User "u" cannot create resource "pods" in API group "" in the namespace "n"`:    false,
		`pods "a" is forbidden: unable to create new content in namespace n because it is being terminated`: false,
		`Pod "a" is invalid: spec: Forbidden: pod updates may not change fields`:                            false,
		`Internal error occurred: failed calling webhook "policy.example.com": connect: connection refused`: false,
	} {
		err := fmt.Errorf("creating a pod: %w", &apierrors.StatusError{ErrStatus: metav1.Status{Message: message}})
		if got := AsRejection(err) != nil; got != want {
			t.Errorf("%s: got %v", message, got)
		}
	}
	if AsRejection(nil) != nil || AsRejection(errors.New(`pods "a" is forbidden: says who`)) != nil {
		t.Error("only the API server's replies can be rejections")
	}
}
