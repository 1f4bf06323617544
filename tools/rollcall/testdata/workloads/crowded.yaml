# With crowded.nodes.yaml, each of the scheduler's filters keeps some pod Pending.
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: first}
spec:
  selector: {matchLabels: {app: first}}
  template:
    metadata: {labels: {app: first}}
    spec:
      tolerations: [{operator: Exists}]
      containers: [{name: c, image: example.com/c:1}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: second}
spec:
  selector: {matchLabels: {app: second}}
  template:
    metadata: {labels: {app: second}}
    spec:
      tolerations: [{operator: Exists}]
      containers: [{name: c, image: example.com/c:1}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: humble}
spec:
  selector: {matchLabels: {app: humble}}
  template:
    metadata: {labels: {app: humble}}
    spec:
      containers: [{name: c, image: example.com/c:1, resources: {requests: {cpu: 1}}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: critical}
spec:
  selector: {matchLabels: {app: critical}}
  template:
    metadata: {labels: {app: critical}}
    spec:
      priorityClassName: important
      containers: [{name: c, image: example.com/c:1, resources: {requests: {cpu: 1500m}}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: port-holder}
spec:
  selector: {matchLabels: {app: port-holder}}
  template:
    metadata: {labels: {app: port-holder}}
    spec:
      containers: [{name: c, image: example.com/c:1, ports: [{containerPort: 9100, hostPort: 9100}]}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: port-seeker}
spec:
  selector: {matchLabels: {app: port-seeker}}
  template:
    metadata: {labels: {app: port-seeker}}
    spec:
      containers: [{name: c, image: example.com/c:1, ports: [{containerPort: 9100, hostPort: 9100}]}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: follower, namespace: elsewhere}
spec:
  selector: {matchLabels: {app: follower}}
  template:
    metadata: {labels: {app: follower}}
    spec:
      affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {matchLabels: {app: humble}}, namespaces: [default], topologyKey: kubernetes.io/hostname}]}}
      containers: [{name: c, image: example.com/c:1}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: loner}
spec:
  selector: {matchLabels: {app: loner}}
  template:
    metadata: {labels: {app: loner}}
    spec:
      affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {matchLabels: {app: loner}}, topologyKey: zone}]}}
      containers: [{name: c, image: example.com/c:1}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: spread}
spec:
  selector: {matchLabels: {app: spread}}
  template:
    metadata: {labels: {app: spread}}
    spec:
      topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, nodeAffinityPolicy: Ignore, labelSelector: {matchLabels: {app: spread}}}]
      containers: [{name: c, image: example.com/c:1}]
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: important}, value: 1000}
