---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: one-at-a-time}
spec:
  selector: {matchLabels: {app: one-at-a-time}}
  updateStrategy: {rollingUpdate: {maxUnavailable: 1}}
  template:
    metadata: {labels: {app: one-at-a-time}}
    spec:
      containers: [{name: c, image: example.com/c:1}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: all-at-once}
spec:
  selector: {matchLabels: {app: all-at-once}}
  updateStrategy: {rollingUpdate: {maxUnavailable: 100%}}
  minReadySeconds: 1
  template:
    metadata: {labels: {app: all-at-once}}
    spec:
      containers: [{name: c, image: example.com/c:1}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: on-delete}
spec:
  selector: {matchLabels: {app: on-delete}}
  updateStrategy: {type: OnDelete}
  template:
    metadata: {labels: {app: on-delete}}
    spec:
      containers: [{name: c, image: example.com/c:1}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: host-port}
spec:
  selector: {matchLabels: {app: host-port}}
  updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  template:
    metadata: {labels: {app: host-port}}
    spec:
      hostNetwork: true
      containers: [{name: c, image: example.com/c:1, ports: [{containerPort: 9879}]}]
# On a node of 4 CPUs, its second pod preempts that of the next.
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: preemptor}
spec:
  selector: {matchLabels: {app: preemptor}}
  updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  template:
    metadata: {labels: {app: preemptor}}
    spec:
      priorityClassName: system-node-critical
      containers: [{name: c, image: example.com/c:1, resources: {requests: {cpu: 1500m}}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: victim}
spec:
  selector: {matchLabels: {app: victim}}
  template:
    metadata: {labels: {app: victim}}
    spec:
      containers: [{name: c, image: example.com/c:1, resources: {requests: {cpu: 1500m}}}]
