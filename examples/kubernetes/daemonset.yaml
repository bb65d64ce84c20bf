# Labels every node with its benchmark results, through Node Feature Discovery (NFD). Build and push
# the Dockerfile's image, and then run:
#
#   sed "s|registry.example.com/accel-probe:0.1.0|$IMAGE|" daemonset.yaml | kubectl apply -f -
#
# NFD must run in the namespace node-feature-discovery, and tolerate the GPU nodes' taints.
# A container reaches each vendor's GPUs differently, so NFD's PCI labels give each node exactly
# one of these three DaemonSets. None of them reserves a GPU.
#
# - NVIDIA nodes need the RuntimeClass "nvidia", which the GPU Operator creates. The container
#   toolkit must accept NVIDIA_VISIBLE_DEVICES from an unprivileged container.
# - AMD and Intel GPU nodes need a namespace that allows privileged pods. A device node that is
#   mounted with hostPath would stay closed to any other pod.
# - Other nodes need nothing.
apiVersion: v1
kind: List
items:
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: accel-probe-nvidia, namespace: node-feature-discovery}
    spec:
      selector:
        matchLabels: &nvidia {app.kubernetes.io/name: accel-probe, app.kubernetes.io/component: nvidia}
      template:
        metadata: {labels: *nvidia}
        spec:
          runtimeClassName: nvidia # It adds the host's GPUs and driver libraries.
          automountServiceAccountToken: false
          nodeSelector: &linux {kubernetes.io/os: linux}
          # GPU nodes are usually tainted, with a key that differs between clusters.
          tolerations: &tolerations
            - {operator: Exists, effect: NoSchedule}
          affinity:
            nodeAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                nodeSelectorTerms:
                  - matchExpressions: [{key: feature.node.kubernetes.io/pci-10de.present, operator: Exists}]
                  - matchExpressions: [{key: feature.node.kubernetes.io/pci-0300_10de.present, operator: Exists}]
                  - matchExpressions: [{key: feature.node.kubernetes.io/pci-0302_10de.present, operator: Exists}]
          containers:
            - name: accel-probe
              image: &image registry.example.com/accel-probe:0.1.0 # Build it from the Dockerfile here.
              # The first pass benchmarks. Later ones read the cache and renew the labels' expiry.
              # Name the runtime that your pods use. Without one, the latency is the bare hardware's.
              command: &command
                - sh
                - -c
                - |
                  trap exit TERM
                  while true; do
                    accel-probe select @resnet50 --runtime pytorch --precision fp32 --budget 30s \
                      --format labels -o "$FEATURES/accel-probe"
                    sleep 3600 & wait
                  done
              env:
                - &features {name: FEATURES, value: /features.d}
                - &home {name: HOME, value: /tmp} # Our cache and the drivers' go there.
                - {name: NVIDIA_VISIBLE_DEVICES, value: all}
                - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility"}
              # A CPU limit would be measured as the node's speed.
              resources: &resources
                requests: {cpu: 100m, memory: 256Mi}
              securityContext: &confined
                runAsUser: 0 # Root owns features.d.
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
                seccompProfile: {type: RuntimeDefault}
              volumeMounts: &mounts
                - {name: features, mountPath: /features.d}
                - {name: tmp, mountPath: /tmp}
          volumes: &volumes
            - name: features
              hostPath:
                path: /etc/kubernetes/node-feature-discovery/features.d
                type: DirectoryOrCreate
            - {name: tmp, emptyDir: {}}

  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: accel-probe-amd-intel, namespace: node-feature-discovery}
    spec:
      selector:
        matchLabels: &amd-intel {app.kubernetes.io/name: accel-probe, app.kubernetes.io/component: amd-intel}
      template:
        metadata: {labels: *amd-intel}
        spec:
          automountServiceAccountToken: false
          nodeSelector: *linux
          tolerations: *tolerations
          affinity:
            nodeAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                nodeSelectorTerms:
                  - matchExpressions:
                      - {key: feature.node.kubernetes.io/pci-1002.present, operator: Exists}
                      - &no-10de {key: feature.node.kubernetes.io/pci-10de.present, operator: DoesNotExist}
                      - &no-0300 {key: feature.node.kubernetes.io/pci-0300_10de.present, operator: DoesNotExist}
                      - &no-0302 {key: feature.node.kubernetes.io/pci-0302_10de.present, operator: DoesNotExist}
                  - matchExpressions: [{key: feature.node.kubernetes.io/pci-0300_1002.present, operator: Exists}, *no-10de, *no-0300, *no-0302]
                  - matchExpressions: [{key: feature.node.kubernetes.io/pci-0380_1002.present, operator: Exists}, *no-10de, *no-0300, *no-0302]
                  - matchExpressions: [{key: feature.node.kubernetes.io/pci-1200_1002.present, operator: Exists}, *no-10de, *no-0300, *no-0302]
                  - matchExpressions: [{key: feature.node.kubernetes.io/pci-0300_8086.present, operator: Exists}, *no-10de, *no-0300, *no-0302]
                  - matchExpressions: [{key: feature.node.kubernetes.io/pci-0380_8086.present, operator: Exists}, *no-10de, *no-0300, *no-0302]
          containers:
            - name: accel-probe
              image: *image
              command: *command
              env: [*features, *home]
              resources: *resources
              # Only a privileged container may open /dev/kfd and /dev/dri without reserving the GPU.
              securityContext: {runAsUser: 0, privileged: true, readOnlyRootFilesystem: true}
              volumeMounts: *mounts
          volumes: *volumes

  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: accel-probe-cpu, namespace: node-feature-discovery}
    spec:
      selector:
        matchLabels: &cpu {app.kubernetes.io/name: accel-probe, app.kubernetes.io/component: cpu}
      template:
        metadata: {labels: *cpu}
        spec:
          automountServiceAccountToken: false
          nodeSelector: *linux
          affinity:
            nodeAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                nodeSelectorTerms:
                  - matchExpressions:
                      - *no-10de
                      - *no-0300
                      - *no-0302
                      - {key: feature.node.kubernetes.io/pci-1002.present, operator: DoesNotExist}
                      - {key: feature.node.kubernetes.io/pci-0300_1002.present, operator: DoesNotExist}
                      - {key: feature.node.kubernetes.io/pci-0380_1002.present, operator: DoesNotExist}
                      - {key: feature.node.kubernetes.io/pci-1200_1002.present, operator: DoesNotExist}
                      - {key: feature.node.kubernetes.io/pci-0300_8086.present, operator: DoesNotExist}
                      - {key: feature.node.kubernetes.io/pci-0380_8086.present, operator: DoesNotExist}
          containers:
            - name: accel-probe
              image: *image
              command: *command
              env: [*features, *home]
              resources: *resources
              securityContext: *confined
              volumeMounts: *mounts
          volumes: *volumes
