# Each place that could hold a secret has the same marker.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: agent
  annotations: {kubectl.kubernetes.io/last-applied-configuration: PLANTED}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata:
      labels: {app: agent}
      annotations:
        key: PLANTED
        sidecar.istio.io/inject: "false"
        controller.kubernetes.io/pod-deletion-cost: "7"
        container.apparmor.security.beta.kubernetes.io/agent: unconfined
    spec:
      initContainers:
        - {name: init, image: example.com/init:1, command: [PLANTED]}
      containers:
        - name: agent
          image: example.com/agent:1
          args: [--key=PLANTED]
          env:
            - {name: API_KEY, value: PLANTED}
            - {name: UNQUOTED, value: PLANTED,PLANTED}
            - {name: GENERATED, valueFrom: {secretKeyRef: {name: keys-g2h5k8mt7f, key: a}}}
          livenessProbe: {exec: {command: [PLANTED]}}
          startupProbe: {httpGet: {port: 80, path: /PLANTED, httpHeaders: [{name: Authorization, value: PLANTED}]}}
          lifecycle: {preStop: {exec: {command: [PLANTED]}}}
          securityContext: {windowsOptions: {gmsaCredentialSpec: PLANTED}}
      volumes:
        - {name: a, csi: {driver: example.com, volumeAttributes: {key: PLANTED}}}
        - {name: b, flexVolume: {driver: example.com/b, options: {key: PLANTED}}}
        - {name: c, gitRepo: {repository: PLANTED}}
