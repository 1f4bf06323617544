{apiVersion: v1, kind: Node, metadata: {name: worker}, status: {allocatable: {cpu: "4", memory: 4Gi, pods: "110"}}}
