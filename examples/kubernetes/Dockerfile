# The DaemonSets' image. Build it from the top of the source tree; see docs/kubernetes.md.
# BASE can be any image of Debian or Ubuntu. That of your own pods brings their cuBLAS or ROCm.
ARG BASE=debian:13-slim

FROM $BASE AS build
USER root
COPY . /source
WORKDIR /source
RUN scripts/quickstart && make install DESTDIR=/staged

FROM $BASE
USER root
RUN apt-get update \
    && apt-get install -y --no-install-recommends libjansson4 libhwloc15 libpci3 libvulkan1 mesa-vulkan-drivers \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /staged/usr/local/bin /usr/local/bin
COPY --from=build /staged/usr/local/lib /usr/local/lib
COPY --from=build /staged/usr/local/libexec /usr/local/libexec
