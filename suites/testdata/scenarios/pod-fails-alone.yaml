nodes: 1
alone: true
steps:
  - {do: fail-pod, node: 1}
