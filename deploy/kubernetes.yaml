# A job of four ranks, one in each pod, with no launcher. This manifest has not met
# a live cluster.
#
#   kubectl create secret generic heat --from-literal=secret="$(openssl rand -hex 32)"
#   kubectl apply -f deploy/kubernetes.yaml
#
# To change the size, change completions, parallelism and RAILYARD_SIZE together.
apiVersion: v1
kind: Service
metadata:
  name: heat
spec:
  clusterIP: None # headless, so that pod 0 gets the name heat-0.heat
  publishNotReadyAddresses: true
  selector:
    job-name: heat
  ports:
    - name: root
      port: 7400
---
apiVersion: batch/v1
kind: Job
metadata:
  name: heat
spec:
  completionMode: Indexed # gives each pod its rank, in JOB_COMPLETION_INDEX
  completions: 4
  parallelism: 4
  backoffLimit: 0 # a new pod cannot join a job that has started
  template:
    spec:
      subdomain: heat
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: rank
          image: registry.example/heat # built from deploy/Containerfile
          args: ["-size", "2048"]
          env:
            - name: RAILYARD_SIZE
              value: "4"
            - name: RAILYARD_ROOT
              value: "heat-0.heat:7400"
            - name: RAILYARD_SECRET_FILE
              value: "/run/railyard/secret"
            - name: RAILYARD_NODE # the failure domain is the machine, not the pod
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          resources:
            requests:
              cpu: "1"
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: ["ALL"]
          volumeMounts:
            - name: secret
              mountPath: /run/railyard
              readOnly: true
      volumes:
        - name: secret
          secret:
            secretName: heat
            defaultMode: 0440
