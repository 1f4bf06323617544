---
{apiVersion: v1, kind: Node, metadata: {name: small, labels: {zone: west}}, status: {allocatable: {cpu: "2", memory: 4Gi, pods: "110"}}}
---
{apiVersion: v1, kind: Node, metadata: {name: large-1, labels: {zone: east}}, status: {allocatable: {cpu: "4", memory: 4Gi, pods: "110"}}}
---
{apiVersion: v1, kind: Node, metadata: {name: large-2, labels: {zone: east}}, status: {allocatable: {cpu: "4", memory: 4Gi, pods: "110"}}}
---
{apiVersion: v1, kind: Node, metadata: {name: large-3, labels: {zone: east}}, status: {allocatable: {cpu: "4", memory: 4Gi, pods: "110"}}}
---
{apiVersion: v1, kind: Node, metadata: {name: one-pod}, spec: {taints: [{key: serverless, effect: NoSchedule}]}, status: {allocatable: {cpu: "2", memory: 4Gi, pods: "1"}}}
