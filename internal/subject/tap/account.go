package tap

import (
	"context"
	"net/http"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/rollcall/rollcall/internal/oracle/history"
)

// account is a service account whose rights the subject has.
type account struct {
	transport http.RoundTripper
	client    kubernetes.Interface
	refused   func(authorizationv1.ResourceAttributes)
	// denied has a key for each of the attributes that refused has been called with.
	denied sync.Map
}

// ActAs makes the taps of all copies forward requests with a service account's token, or with upstream's credentials again if that is "". refused is
// called once for each distinct request that the account has no right to.
func (t *Tap) ActAs(token string, refused func(authorizationv1.ResourceAttributes)) (err error) {
	if token == "" {
		t.account.Store(nil)
		return nil
	}
	config := rest.AnonymousClientConfig(t.upstream)
	config.BearerToken = token
	a := &account{refused: refused}
	if a.transport, err = transportTo(config); err != nil {
		return err
	}
	if a.client, err = kubernetes.NewForConfig(config); err != nil {
		return err
	}
	t.account.Store(a)
	return nil
}

// subjectTransport sends a request with the rights that the subject has.
type subjectTransport struct {
	*shared
	admin http.RoundTripper
}

func (s subjectTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	transport := s.admin
	if a := s.account.Load(); a != nil {
		transport = a.transport
	}
	response, err := transport.RoundTrip(r)
	if err == nil {
		s.countBytes(r, response)
	}
	return response, err
}

// checkRights asks the API server whether a forbidden request lacked a right. Admission forbids requests too, for a quota for example.
func (s *shared) checkRights(r *history.Request, workload schema.GroupResource) {
	a := s.account.Load()
	if a == nil {
		return
	}
	resource := resourceOf(r.Resource, workload)
	needed := authorizationv1.ResourceAttributes{
		Verb: string(r.Verb), Group: resource.Group, Resource: resource.Resource, Subresource: r.Subresource, Namespace: r.Namespace, Name: r.Name,
	}
	if _, known := a.denied.Load(needed); known {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	review, err := a.client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &needed},
	}, metav1.CreateOptions{})
	if err != nil {
		s.proxy.ErrorLog.Printf("asking why a request was forbidden: %v", err)
	} else if !review.Status.Allowed {
		a.denied.Store(needed, nil)
		a.refused(needed)
	}
}
