# A workload shaped like a real cluster's, as helm template prints it: rollcall bench --workload daemonsets.yaml
---
# Source: network/templates/serviceaccount.yaml
apiVersion: v1
kind: ServiceAccount
metadata: {name: cni-agent, namespace: kube-system}
---
# Source: network/templates/daemonset.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: cni-agent, namespace: kube-system}
spec:
  selector:
    matchLabels: {k8s-app: cni-agent}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 2}
  template:
    metadata:
      labels: {k8s-app: cni-agent}
    spec:
      hostNetwork: true
      priorityClassName: system-node-critical
      serviceAccountName: cni-agent
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - operator: Exists
      initContainers:
        - name: install
          image: example.com/cni:1.16
          command: [install-plugin, /host/opt/cni/bin]
          volumeMounts:
            - {name: plugins, mountPath: /host/opt/cni/bin}
      containers:
        - name: agent
          image: example.com/cni:1.16
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          ports:
            - {name: health, containerPort: 9879, hostPort: 9879}
          readinessProbe:
            httpGet: {host: 127.0.0.1, path: /healthz, port: health}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext: {privileged: true}
          volumeMounts:
            - {name: run, mountPath: /var/run/cni}
      volumes:
        - {name: plugins, hostPath: {path: /opt/cni/bin, type: DirectoryOrCreate}}
        - {name: run, hostPath: {path: /var/run/cni, type: DirectoryOrCreate}}
---
# Source: logging/templates/psp.yaml
---
# Source: logging/templates/daemonset.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: log-shipper, namespace: logging}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: log-shipper}
  template:
    metadata:
      labels: {app.kubernetes.io/name: log-shipper}
      annotations: {prometheus.io/scrape: "true"}
    spec:
      priorityClassName: observability
      serviceAccountName: log-shipper
      tolerations:
        - {key: example.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: shipper
          image: example.com/shipper:3.1
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 512Mi}
          volumeMounts:
            - {name: logs, mountPath: /var/log, readOnly: true}
            - {name: config, mountPath: /etc/shipper}
      volumes:
        - {name: logs, hostPath: {path: /var/log}}
        - {name: config, configMap: {name: log-shipper}}
---
# Source: gpu/templates/daemonset.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: gpu-plugin, namespace: gpu}
spec:
  selector:
    matchLabels: {name: gpu-plugin}
  template:
    metadata:
      labels: {name: gpu-plugin}
    spec:
      runtimeClassName: gpu
      priorityClassName: system-node-critical
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: example.com/gpu.present, operator: In, values: ["true"]}
      tolerations:
        - {key: example.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: plugin
          image: example.com/gpu-plugin:0.17
          volumeMounts:
            - {name: sockets, mountPath: /var/lib/kubelet/device-plugins}
      volumes:
        - {name: sockets, hostPath: {path: /var/lib/kubelet/device-plugins}}
