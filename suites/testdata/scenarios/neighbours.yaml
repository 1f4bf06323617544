# A DaemonSet of the same name comes and goes in another namespace, where a pod also names the first as its owner.
nodes: 2
steps:
  - {do: add-neighbour, in: other-namespace}
  - {do: stray-pod, node: 1}
  - {do: delete-pod, node: 1}
  - {do: roll-neighbour}
  - {do: remove-neighbour}
