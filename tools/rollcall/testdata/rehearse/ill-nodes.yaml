apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Node, metadata: {name: well}}
  - apiVersion: v1
    kind: Node
    metadata: {name: cordoned}
    spec: {unschedulable: true, taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule}]}
  - apiVersion: v1
    kind: Node
    metadata: {name: not-ready}
    spec: {taints: [{key: node.kubernetes.io/not-ready, effect: NoSchedule}, {key: node.kubernetes.io/not-ready, effect: NoExecute}]}
    status: {conditions: [{type: Ready, status: "False"}]}
