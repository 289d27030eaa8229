# One shard. For another, copy this with a name that also begins with "controller-", labels of its own, and --shard=NAME.
apiVersion: apps/v1
kind: Deployment
metadata: {name: controller, namespace: tfsafe}
spec:
  replicas: 2
  selector:
    matchLabels: {app: controller}
  template:
    metadata:
      labels: {app: controller}
    spec:
      serviceAccountName: controller
      # A pod that is told to go lets its creates finish. Make --grace 20 seconds longer than the slowest
      # create, and this 20 seconds longer than --grace. A pod with nothing in flight goes at once.
      terminationGracePeriodSeconds: 1820
      securityContext: {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532}
      initContainers:
        - name: install
          image: tfsafe-controller
          command: [tfsafe, install, --dir=/data, --version=1.14.9]
          volumeMounts: [{name: data, mountPath: /data}]
      containers:
        - name: controller
          image: tfsafe-controller
          command: [controller, --dir=/data, --terraform-version=1.14.9, --grace=30m, --pod-prefix=controller-]
          ports: [{name: metrics, containerPort: 8080}, {name: health, containerPort: 8081}]
          livenessProbe: {httpGet: {path: /healthz, port: health}, timeoutSeconds: 10}
          readinessProbe: {httpGet: {path: /readyz, port: health}, timeoutSeconds: 10}
          resources:
            requests: {cpu: 500m, memory: 3Gi} # --pool-bytes, and about 500 MB for each of --concurrency
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true}
          volumeMounts: [{name: data, mountPath: /data}, {name: tmp, mountPath: /tmp}]
      volumes:
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
