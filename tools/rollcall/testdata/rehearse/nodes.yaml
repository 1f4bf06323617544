apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Node, metadata: {name: gpu-1, labels: {pool: gpu}}, status: &large {allocatable: {cpu: "4", memory: 8Gi, pods: "110"}}}
  - {apiVersion: v1, kind: Node, metadata: {name: gpu-2, labels: {pool: gpu}}, status: *large}
  - {apiVersion: v1, kind: Node, metadata: {name: web-1, labels: {pool: web}}, status: *large}
  - {apiVersion: v1, kind: Node, metadata: {name: web-2, labels: {pool: web}}, status: *large}
  - {apiVersion: v1, kind: Node, metadata: {name: web-3, labels: {pool: web}}, status: *large}
