# A rollout begins while the pod of a deleted node is still there.
nodes: 2
daemonSet: {maxSurge: 2}
steps:
  - {do: remove-node, node: 1, podGC: late}
  - {do: roll, when: now}
