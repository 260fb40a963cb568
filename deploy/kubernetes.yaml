# A job of 16 ranks in four pods, with a launcher in each. A rank that dies is replayed in
# its pod. A pod that is lost is replaced, which may take all ranks back to the checkpoint.
# It needs Kubernetes 1.31, a node for each pod, and a storage class that many nodes can
# mount. It has not met a live cluster.
#
#   kubectl create secret generic heat --from-literal=secret="$(openssl rand -hex 32)"
#   kubectl apply -f deploy/kubernetes.yaml
#
# To change the number of pods, change completions, parallelism and RAILYARD_MACHINES
# together. Pods beyond RAILYARD_MACHINES are spares, which take over from a lost one at once.
apiVersion: v1
kind: Service
metadata:
  name: heat
spec:
  clusterIP: None # headless, so that pod 0 gets the name heat-0.heat
  publishNotReadyAddresses: true
  selector:
    batch.kubernetes.io/job-name: heat
  ports:
    - name: root
      port: 7400
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: heat-checkpoints
spec:
  accessModes: ["ReadWriteMany"]
  resources:
    requests:
      storage: 10Gi
---
apiVersion: batch/v1
kind: Job
metadata:
  name: heat
spec:
  completionMode: Indexed # gives each launcher its machine rank, in JOB_COMPLETION_INDEX
  completions: 4
  parallelism: 4
  # Every launcher exits with the job's code, so one success is enough. A pod that is being
  # replaced just then would find no job to join.
  successPolicy:
    rules:
      - succeededCount: 1
  # This counts failed pods, not ranks. A failure of the whole job costs one for each pod.
  backoffLimit: 12
  podFailurePolicy:
    rules:
      - action: Ignore # evicted or preempted
        onPodConditions:
          - type: DisruptionTarget
            status: "True"
      - action: Ignore # the job has saved and stopped, and new pods go on from there
        onExitCodes:
          operator: In
          values: [75]
      - action: FailJob # a usage error, or halted on purpose
        onExitCodes:
          operator: In
          values: [2, 77]
  # A new pod waits until the old one has finished saving. The price is that a pod on a silent
  # node is replaced only once that node is deleted or tainted out-of-service. Where nothing
  # does that by itself, add a spare.
  podReplacementPolicy: Failed
  template:
    spec:
      subdomain: heat
      restartPolicy: Never # which podFailurePolicy needs
      terminationGracePeriodSeconds: 150 # more than --save-time and --grace together
      automountServiceAccountToken: false
      enableServiceLinks: false # or a Service named railyard would set RAILYARD_* variables
      # One pod to a node. Ranks with the same RAILYARD_NODE must see the same cache.
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  batch.kubernetes.io/job-name: heat
      tolerations: # give up on a node after 30 s, not five minutes
        - key: node.kubernetes.io/unreachable
          operator: Exists
          effect: NoExecute
          tolerationSeconds: 30
        - key: node.kubernetes.io/not-ready
          operator: Exists
          effect: NoExecute
          tolerationSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: launcher
          image: registry.example/heat # built from deploy/Containerfile
          args: ["run", "-n", "16", "--recover", "replay", "--save-time", "2m", "/program", "-size", "2048"]
          env:
            - name: RAILYARD_MACHINES
              value: "4"
            - name: RAILYARD_ROOT
              value: "heat-0.heat:7400"
            - name: RAILYARD_SECRET_FILE
              value: "/run/railyard/secret"
            - name: RAILYARD_START_TIMEOUT # for a pod to be scheduled, at the start or as a replacement
              value: "15m"
            - name: RAILYARD_CKPT_DIR
              value: "/checkpoints/heat"
            - name: RAILYARD_CKPT_CACHE
              value: "/cache"
            - name: RAILYARD_CKPT_INTERVAL
              value: "1m"
            - name: TMPDIR
              value: "/tmp"
            - name: RAILYARD_NODE # the failure domain is the machine, not the pod
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          resources:
            requests:
              cpu: "4" # one for each rank
              memory: 2Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: ["ALL"]
          volumeMounts:
            - name: secret
              mountPath: /run/railyard
              readOnly: true
            - name: checkpoints
              mountPath: /checkpoints
            - name: cache
              mountPath: /cache
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: secret
          secret:
            secretName: heat
            defaultMode: 0440
        - name: checkpoints
          persistentVolumeClaim:
            claimName: heat-checkpoints
        - name: cache # goes with its pod, and is rebuilt from the other pods' caches
          emptyDir: {}
        - name: tmp # for what does not fit in memory, such as long message logs
          emptyDir: {}
