# Upstream's controller, with only the rights of its bootstrap role and of its leader election.
extends: 1.34.3
name: kube-controller-manager
serviceAccount: kube-system/daemon-set-controller
manifests: [leader-election.yaml]
