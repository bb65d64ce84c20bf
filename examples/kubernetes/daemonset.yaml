# Labels every node with its speeds, through Node Feature Discovery. See docs/kubernetes.md.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: accel-probe
  namespace: node-feature-discovery
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: accel-probe
  template:
    metadata:
      labels:
        app.kubernetes.io/name: accel-probe
    spec:
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      containers:
        - name: accel-probe
          # Your own image: accel-probe, a shell, and the drivers' libraries that your pods use.
          image: registry.example.com/accel-probe:0.1.0
          command: [sh, -c]
          # The first pass measures. Later ones read the cache, and renew the expiry.
          args:
            - |
              trap exit TERM
              while true; do
                accel-probe select @resnet50 --precision fp32 --budget 30s --format labels -o "$FEATURES/accel-probe"
                sleep 3600 & wait
              done
          env:
            - {name: FEATURES, value: /features.d}
            - {name: ACCEL_PROBE_CACHE, value: /cache}
          # A CPU limit would be measured as the node's speed.
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext:
            runAsUser: 0 # who owns features.d
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: features, mountPath: /features.d}
            - {name: cache, mountPath: /cache}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: features
          hostPath:
            path: /etc/kubernetes/node-feature-discovery/features.d
            type: DirectoryOrCreate
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
