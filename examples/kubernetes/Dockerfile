# The image for daemonset.yaml. None is published, so build it at the top of the source tree:
#
#   docker build -f examples/kubernetes/Dockerfile -t "$IMAGE" . && docker push "$IMAGE"
#
# The default image has Mesa's Vulkan drivers, but neither cuBLAS nor ROCm. On an AMD node it labels
# the GPU's throughput, but PyTorch's latency is then the CPU's. To benchmark the libraries that
# your pods use, pass their own Debian or Ubuntu image as --build-arg BASE=IMAGE.
ARG BASE=debian:13-slim

FROM $BASE AS build
USER root
COPY . /source
WORKDIR /source
RUN scripts/quickstart && make install DESTDIR=/staged

FROM $BASE
USER root
RUN apt-get update \
    && apt-get install -y --no-install-recommends libhwloc15 libpci3 libvulkan1 mesa-vulkan-drivers \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /staged/usr/local/bin /usr/local/bin
COPY --from=build /staged/usr/local/lib /usr/local/lib
COPY --from=build /staged/usr/local/libexec /usr/local/libexec
