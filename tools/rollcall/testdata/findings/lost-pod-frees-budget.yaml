# The subject can learn that node-1's new pod is gone before it learns that node-2 now takes up the budget.
nodes: 2
daemonSet: {maxSurge: 1}
steps:
  - {do: break-pod, node: 2}
  - {do: delay-watch, of: pods}
  - {do: heal-pod, node: 2, when: now}
  - {do: roll, pods: never-ready, when: now}
  - {do: touch, when: busy}
  - {do: delete-pod, node: 1, when: busy}
  - {do: touch, when: busy}
  - {do: expire-watch, of: pods, when: busy}
