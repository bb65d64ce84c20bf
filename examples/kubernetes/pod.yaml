# Runs only where PyTorch takes under 20 ms for ResNet-50 on an NVIDIA GPU, and by preference on a
# fast GPU with memory to spare. A pod that does not run as root may also need the group that owns
# the GPU in securityContext.supplementalGroups; `accel-probe doctor` names it.
apiVersion: v1
kind: Pod
metadata:
  name: classifier
spec:
  runtimeClassName: nvidia
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions:
              - key: model.accel-probe.feature.node.kubernetes.io/builtin-resnet50.latency-us
                operator: Lt
                values: ["20000"]
              - key: model.accel-probe.feature.node.kubernetes.io/builtin-resnet50.api-cuda
                operator: Exists
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 50
          preference:
            matchExpressions:
              - key: accel-probe.feature.node.kubernetes.io/gpu.fp16-gflops
                operator: Gt
                values: ["10000"]
              - key: accel-probe.feature.node.kubernetes.io/gpu.memory-mib
                operator: Gt
                values: ["4000"]
  containers:
    - name: classifier
      image: registry.example.com/classifier:1.0
      # Labels reserve nothing, so the pod still asks the device plugin for its GPU.
      resources:
        limits: {nvidia.com/gpu: 1}
