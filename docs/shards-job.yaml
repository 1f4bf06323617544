# Each pod runs one shard on a local cluster of its own, and writes its run to the claim rollcall-runs.
# For another number of shards, change completions, parallelism and the N of --shard together.
apiVersion: batch/v1
kind: Job
metadata:
  name: rollcall
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  # A shard that exits 1 has given its verdict: don't run it again, and let the others finish.
  backoffLimitPerIndex: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: shard
          image: localhost/rollcall/shard:latest
          imagePullPolicy: IfNotPresent
          args: [conformance, --shard=$(JOB_COMPLETION_INDEX)/2, --out=/runs/$(JOB_UID)/$(JOB_COMPLETION_INDEX)]
          env:
            - name: JOB_UID
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/controller-uid']"}
          resources:
            requests: {cpu: 500m, memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: runs, mountPath: /runs}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: runs
          persistentVolumeClaim: {claimName: rollcall-runs}
        - name: tmp
          emptyDir: {}
