# A pod ends on a node that isn't Ready. Then the DaemonSet is created again beside a pod that is still terminating.
nodes: 2
steps:
  - {do: linger-pod, node: 2}
  - {do: not-ready, node: 1, when: now}
  - {do: fail-pod, node: 1}
  - {do: recreate}
