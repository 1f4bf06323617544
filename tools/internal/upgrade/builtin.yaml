# The DaemonSets that rollcall upgrade runs if the user gives no --workload, each as a name and a pod spec.
# They use only fields that Kubernetes 1.22 knows.

# A new default shows best where nothing is set.
- name: bare
  spec:
    containers: [{name: agent, image: example.com/agent}]

# A change in how fields are serialised shows best where most are set.
- name: elaborate
  spec:
    serviceAccountName: elaborate
    priorityClassName: elaborate
    terminationGracePeriodSeconds: 45
    enableServiceLinks: false
    shareProcessNamespace: true
    hostname: agent
    subdomain: agents
    imagePullSecrets: [{name: settings}]
    hostAliases: [{ip: 192.0.2.1, hostnames: [collector]}]
    dnsConfig: {searches: [example.com], options: [{name: ndots, value: "2"}]}
    tolerations: [{key: dedicated, value: edge, effect: NoExecute, tolerationSeconds: 60}]
    securityContext:
      runAsUser: 1000
      runAsNonRoot: true
      fsGroup: 2000
      supplementalGroups: [3, 2]
      seccompProfile: {type: RuntimeDefault}
      sysctls: [{name: net.ipv4.tcp_syncookies, value: "1"}]
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
            - matchExpressions: [{key: example.com/excluded, operator: NotIn, values: ["yes", always]}]
        preferredDuringSchedulingIgnoredDuringExecution:
          - {weight: 5, preference: {matchExpressions: [{key: disk, operator: Exists}]}}
      podAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          - {labelSelector: {matchLabels: {tier: edge}}, topologyKey: kubernetes.io/hostname}
    topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
        labelSelector: {matchLabels: {tier: edge}}
    volumes:
      - {name: volume-0, emptyDir: {medium: Memory, sizeLimit: 0.5Gi}}
      - {name: volume-1, configMap: {name: settings, items: [{key: a, path: a}]}}
      - {name: volume-2, secret: {secretName: settings, optional: true}}
      - {name: volume-3, downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]}}
      - {name: volume-4, projected: {sources: [{serviceAccountToken: {path: token, audience: collector}}]}}
      - {name: volume-5, csi: {driver: example.com}}
      - name: volume-6
        ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}
    initContainers: [{name: prepare, image: "example.com/prepare:latest", command: [prepare, "<a & b>"]}]
    containers:
      - name: agent
        image: rollcall.test/agent:1
        imagePullPolicy: Never
        args: [v1]
        workingDir: /work
        stdin: true
        terminationMessagePolicy: FallbackToLogsOnError
        ports: [{name: metrics, containerPort: 9090}, {name: logs, containerPort: 514, protocol: UDP}]
        envFrom: [{prefix: SET_, configMapRef: {name: settings}}]
        env:
          - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
          - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          - {name: EMPTY}
          - {name: MEMORY, valueFrom: {resourceFieldRef: {resource: limits.memory}}}
          - {name: KEY, valueFrom: {secretKeyRef: {name: settings, key: key}}}
        resources:
          requests: {cpu: 100m}
          limits: {memory: "1e8", ephemeral-storage: 1024Mi}
        readinessProbe: {httpGet: {port: 8099}, periodSeconds: 1, timeoutSeconds: 30, failureThreshold: 1}
        livenessProbe: {tcpSocket: {port: metrics}}
        startupProbe: {exec: {command: [check]}, failureThreshold: 30}
        lifecycle:
          postStart: {exec: {command: [check]}}
          preStop: {httpGet: {port: 9090}}
        securityContext:
          readOnlyRootFilesystem: true
          allowPrivilegeEscalation: false
          seLinuxOptions: {level: s0}
          capabilities: {add: [NET_BIND_SERVICE], drop: [ALL]}
        volumeMounts:
          - {name: volume-0, mountPath: /volume-0}
          - {name: volume-1, mountPath: /volume-1, readOnly: true}
          - {name: volume-2, mountPath: /volume-2, readOnly: true}
          - {name: volume-3, mountPath: /volume-3, readOnly: true}
          - {name: volume-4, mountPath: /volume-4, readOnly: true}
          - {name: volume-5, mountPath: /volume-5, readOnly: true}
          - {name: volume-6, mountPath: /volume-6, readOnly: true}

- name: host-network
  spec:
    hostNetwork: true
    hostPID: true
    hostIPC: true
    dnsPolicy: ClusterFirstWithHostNet
    priorityClassName: system-node-critical
    tolerations: [{operator: Exists}]
    volumes: [{name: root, hostPath: {path: /}}]
    containers:
      - name: agent
        image: example.com/agent
        ports: [{containerPort: 9100}]
        securityContext: {privileged: true}
        volumeMounts: [{name: root, mountPath: /host, mountPropagation: Bidirectional}]
