# It leaves too little CPU for the DaemonSet network on web-3.
apiVersion: v1
kind: Pod
metadata: {name: database, annotations: {password: pod-s3cr3t-value}}
spec:
  nodeName: web-3
  priority: 1000
  containers: [{name: db, image: db, args: [pod-s3cr3t-value], resources: {limits: {cpu: 3800m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: training}
spec: {nodeName: gpu-1, containers: [{name: job, image: job}]}
---
# Neither a static pod nor a daemon keeps gpu-2 from being empty.
apiVersion: v1
kind: Pod
metadata:
  name: kube-proxy-gpu-2
  ownerReferences: [{apiVersion: v1, kind: Node, name: gpu-2, uid: "1", controller: true}]
spec: {nodeName: gpu-2, containers: [{name: proxy, image: proxy}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: exporter-abcde
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: exporter, uid: "2", controller: true}]
spec: {nodeName: gpu-2, containers: [{name: agent, image: agent, ports: [{containerPort: 9100, hostPort: 9100}]}]}
