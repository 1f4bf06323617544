---
# Only a comment.
---
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, resourceVersion: "7"}
    data: {url: "https://$(HOST_IP):$(METRICS_PORT)/$(POD_NAME)", 1: one, since: 2026-01-01}
