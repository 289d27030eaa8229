# One shard. For another, copy this with a new name and --shard=NAME.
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
      terminationGracePeriodSeconds: 40 # --grace, and 20 seconds more
      securityContext: {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532}
      initContainers:
        - name: install
          image: tfsafe-controller
          command: [tfsafe, install, --dir=/data, --version=1.14.9]
          volumeMounts: [{name: data, mountPath: /data}]
      containers:
        - name: controller
          image: tfsafe-controller
          command: [controller, --dir=/data, --terraform-version=1.14.9, --grace=20s]
          ports: [{name: metrics, containerPort: 8080}]
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true}
          volumeMounts: [{name: data, mountPath: /data}, {name: tmp, mountPath: /tmp}]
      volumes:
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
