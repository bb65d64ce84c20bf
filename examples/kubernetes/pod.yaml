# Runs only where ResNet-50 takes under 20 ms, and by preference on a fast GPU with memory to spare.
apiVersion: v1
kind: Pod
metadata:
  name: classifier
spec:
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions:
              - key: model.accel-probe.feature.node.kubernetes.io/builtin-resnet50.latency-us
                operator: Lt
                values: ["20000"]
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
    # Labels reserve nothing: to get a GPU, also ask for its device plugin's resource.
    - name: classifier
      image: registry.example.com/classifier:1.0
