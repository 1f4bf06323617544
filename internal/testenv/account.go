package testenv

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/subject/profile"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/secret"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/results"
)

// tokenLifetime outlasts any run.
const tokenLifetime = 30 * 24 * time.Hour

// limitRights gives the subject the rights of its profile's service account, or all rights if it names none.
func (e *Environment) limitRights(ctx context.Context, p *profile.Profile) error {
	account, limited := p.Account()
	switch {
	case e.Tap == nil && limited:
		return usage.Errorf("%s has a serviceAccount, whose rights only the tap can hold it to; it can't run without the tap", p.Name)
	case e.Tap == nil:
		return nil
	case !limited:
		return e.Tap.ActAs("", nil)
	}
	if err := e.ensureAccount(ctx, account); err != nil {
		return err
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(tokenLifetime.Seconds()))}}
	issued, err := e.Client.CoreV1().ServiceAccounts(account.Namespace).CreateToken(ctx, account.Name, request, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("getting a token for %v: %w", account, err)
	}
	secret.AddToken(issued.Status.Token)
	return e.Tap.ActAs(issued.Status.Token, e.recordRefusal)
}

// ensureAccount creates a service account that only a binding names so far, as Kubernetes' bootstrap policy does those of its controllers.
func (e *Environment) ensureAccount(ctx context.Context, account types.NamespacedName) error {
	accounts := e.Client.CoreV1().ServiceAccounts(account.Namespace)
	if _, err := accounts.Get(ctx, account.Name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	bindings, err := e.Client.RbacV1().ClusterRoleBindings().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	subject := rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: account.Name}
	if !slices.ContainsFunc(bindings.Items, func(b rbacv1.ClusterRoleBinding) bool { return slices.Contains(b.Subjects, subject) }) {
		return usage.Errorf("the profile's serviceAccount %v doesn't exist, and no ClusterRoleBinding names it: list its RBAC under manifests", account)
	}
	_, err = accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: account.Name}}, metav1.CreateOptions{})
	if apierrors.IsNotFound(err) {
		return usage.Errorf("the namespace of the profile's serviceAccount %v doesn't exist: list it under manifests", account)
	} else if apierrors.IsAlreadyExists(err) { // The account "default" comes with its namespace.
		return nil
	}
	return err
}

func (e *Environment) recordRefusal(request authorizationv1.ResourceAttributes) {
	rule := results.Rule{Group: request.Group, Resource: strings.TrimSuffix(request.Resource+"/"+request.Subresource, "/"), Verb: request.Verb}
	if !strings.HasPrefix(request.Namespace, e.Name+"-") { // A workload may be in any namespace, so a spec's is no part of the rule.
		rule.Namespace = request.Namespace
	}
	e.run.change(func(report *results.Report) {
		report.MissingRules = lists.AppendUnique(report.MissingRules, rule)
		e.refusals[request.Namespace] = lists.AppendUnique(e.refusals[request.Namespace], rule)
	})
}

// RulesMissedIn returns the rules that the subject has lacked for requests in the namespaces.
func (e *Environment) RulesMissedIn(namespaces ...string) (rules []results.Rule) {
	e.run.change(func(*results.Report) {
		for _, namespace := range namespaces {
			rules = lists.AppendUnique(rules, e.refusals[namespace]...)
		}
	})
	return rules
}
