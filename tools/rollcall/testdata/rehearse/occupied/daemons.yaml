apiVersion: apps/v1
kind: DaemonSet
metadata: {name: network}
spec:
  template:
    spec:
      tolerations: [{operator: Exists}]
      containers:
        - {name: agent, image: agent, env: [{name: TOKEN, value: daemon-s3cr3t-value}], resources: {requests: {cpu: 400m}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: logs}
spec:
  minReadySeconds: 1
  updateStrategy: {rollingUpdate: {maxUnavailable: 2}}
  template:
    spec:
      tolerations: [{key: drain, operator: Exists, effect: NoExecute, tolerationSeconds: 300}]
      containers: [{name: agent, image: agent}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: driver}
spec:
  template:
    spec:
      nodeSelector: {pool: gpu}
      containers: [{name: agent, image: agent}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: exporter}
spec:
  minReadySeconds: 1
  updateStrategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
  template:
    spec:
      containers: [{name: agent, image: agent, ports: [{containerPort: 9100, hostPort: 9100}]}]
