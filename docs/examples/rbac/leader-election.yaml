apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {namespace: kube-system, name: daemon-set-controller-lease}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: kube-system, name: daemon-set-controller-lease}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: daemon-set-controller-lease}
subjects: [{kind: ServiceAccount, namespace: kube-system, name: daemon-set-controller}]
