# The subject first sees the new pod of node 1 when that is already terminating.
nodes: 0
daemonSet: {pods: lingering}
steps:
  - {do: delay-watch, of: pods}
  - {do: add-node, node: 1, when: now}
  - {do: hold-pod, node: 1, when: busy}
  - {do: delete-pod, node: 1, when: now}
  - {do: expire-watch, of: pods, when: now}
  - {do: release-pods, node: 1}
