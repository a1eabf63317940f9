# It asks for no GPU resource, so it takes none from jobs. On NVIDIA nodes, add `runtimeClassName: nvidia`.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gpukeel
  labels: {app.kubernetes.io/name: gpukeel}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: gpukeel}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gpukeel}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9747"}
    spec:
      automountServiceAccountToken: false
      tolerations:
        - {key: amd.com/gpu, operator: Exists}
        - {key: nvidia.com/gpu, operator: Exists}
      containers:
        - name: gpukeel
          image: gpukeel:0.1.0  # Your build of container/Containerfile.
          args: [serve, --listen, "0.0.0.0:9747"]
          env:
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
          ports:
            - {name: metrics, containerPort: 9747}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            initialDelaySeconds: 60
            periodSeconds: 30
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
