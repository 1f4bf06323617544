# Ten nodes, trimmed from what kubectl get nodes -o yaml prints: rollcall bench --nodes-from nodes.yaml
apiVersion: v1
items:
- apiVersion: v1
  kind: Node
  metadata:
    name: control-0
    labels: {kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-a, node-role.kubernetes.io/control-plane: ""}
  spec:
    taints:
    - {effect: NoSchedule, key: node-role.kubernetes.io/control-plane}
  status:
    allocatable: {cpu: "4", memory: 15Gi, pods: "110"}
- apiVersion: v1
  kind: Node
  metadata:
    name: worker-1
    labels: {kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-b}
  status:
    allocatable: {cpu: 7910m, memory: 30Gi, pods: "110"}
- apiVersion: v1
  kind: Node
  metadata:
    name: worker-2
    labels: {kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-c}
  status:
    allocatable: {cpu: 7910m, memory: 30Gi, pods: "110"}
- apiVersion: v1
  kind: Node
  metadata:
    name: worker-3
    labels: {kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-a}
  status:
    allocatable: {cpu: 7910m, memory: 30Gi, pods: "110"}
- apiVersion: v1
  kind: Node
  metadata:
    name: worker-4
    labels: {kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-b}
  status:
    allocatable: {cpu: 7910m, memory: 30Gi, pods: "110"}
- apiVersion: v1
  kind: Node
  metadata:
    name: worker-5
    labels: {kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-c}
  status:
    allocatable: {cpu: 7910m, memory: 30Gi, pods: "110"}
- apiVersion: v1
  kind: Node
  metadata:
    name: worker-6
    labels: {kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-a}
  status:
    allocatable: {cpu: 7910m, memory: 30Gi, pods: "110"}
- apiVersion: v1
  kind: Node
  metadata:
    name: worker-7
    labels: {kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-b}
  status:
    allocatable: {cpu: 7910m, memory: 30Gi, pods: "110"}
- apiVersion: v1
  kind: Node
  metadata:
    name: worker-8
    labels: {kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-c}
  status:
    allocatable: {cpu: 7910m, memory: 30Gi, pods: "110"}
- apiVersion: v1
  kind: Node
  metadata:
    name: gpu-9
    labels: {kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-a, example.com/gpu.present: "true"}
  spec:
    taints:
    - {effect: NoSchedule, key: example.com/gpu}
  status:
    allocatable: {cpu: "32", example.com/gpu: "4", memory: 240Gi, pods: "110"}
kind: List
