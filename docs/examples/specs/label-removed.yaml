promise: A node that loses the selected label loses its pod, and a new budget restarts none of the others.
nodes: 3
daemonSet: {select: selector}
steps:
  - {do: unlabel, node: 3}
  - {do: patch, patch: {spec: {updateStrategy: {rollingUpdate: {maxUnavailable: 2}}}}}
  - {do: expect-pods, nodes: [1, 2]}
  - {do: expect-untouched, nodes: [1, 2]}
  - {do: expect-status, field: desiredNumberScheduled, value: 2}
