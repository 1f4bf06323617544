// Package kubeapi holds the sequences of API requests that several packages make, and cheaper ways than client-go's to send
// and to watch pods by the thousand.
package kubeapi

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/pager"
)

// Paged returns a pager for the List method of a typed client.
func Paged[List runtime.Object](list func(context.Context, metav1.ListOptions) (List, error)) *pager.ListPager {
	return pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	})
}

// CreateAccount creates a service account, and grants it the rules through a ClusterRole and a binding that both have the metadata role.
func CreateAccount(ctx context.Context, client kubernetes.Interface, namespace, name string, role metav1.ObjectMeta, rules ...rbacv1.PolicyRule) error {
	create := metav1.CreateOptions{}
	_, accountErr := client.CoreV1().ServiceAccounts(namespace).Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name}}, create)
	_, roleErr := client.RbacV1().ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: role, Rules: rules}, create)
	_, bindingErr := client.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: role,
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: name}},
	}, create)
	return errors.Join(accountErr, roleErr, bindingErr)
}
