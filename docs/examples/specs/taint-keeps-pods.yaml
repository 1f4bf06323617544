promise: A NoSchedule taint leaves a node its pod, and keeps the next one off.
nodes: 2
steps:
  - {do: taint, node: 2, effect: NoSchedule}
  - {do: patch, patch: {spec: {updateStrategy: {rollingUpdate: {maxUnavailable: 2}}}}}
  - {do: expect-untouched}
  - {do: delete-pod, node: 2}
  - {do: expect-pods, nodes: [1]}
  - {do: expect-status, field: desiredNumberScheduled, value: 1}
