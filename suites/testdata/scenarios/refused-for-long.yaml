# Pods can no longer be created, and a node joins. Meanwhile the status must want two pods, and miss one.
nodes: 1
steps:
  - {do: fault, write: create-pod, effect: refuse, lasts: 1s}
  - {do: add-node, node: 2, when: now}
