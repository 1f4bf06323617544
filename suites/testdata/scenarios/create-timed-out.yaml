nodes: 0
steps:
  - {do: fault, write: create-pod, effect: time-out, times: 3}
  - {do: add-node, node: 1}
