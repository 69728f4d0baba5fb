ARG NODE_IMAGE=node:24-slim
# Any image with a statically linked /bin/busybox. It is the shell for apps whose images have none.
ARG BUSYBOX_IMAGE=busybox:1.37-musl

FROM ${BUSYBOX_IMAGE} AS busybox

# The bundle is plain JavaScript, so it is built once, on the builder's own architecture. The last stage
# runs no command, and so needs no emulator for any other.
FROM --platform=$BUILDPLATFORM ${NODE_IMAGE} AS build
WORKDIR /build
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json build.ts ./
COPY src src
RUN npm run build

FROM ${NODE_IMAGE}
LABEL org.opencontainers.image.title="leasehold" \
      org.opencontainers.image.description="Kubernetes leader-election sidecar"
COPY --from=busybox /bin/busybox /usr/local/lib/leasehold/busybox
COPY --from=build --chmod=0755 /build/dist/leasehold.cjs /usr/local/bin/leasehold
# A number, because the kubelet cannot check a name against runAsNonRoot.
USER 65532:65532
EXPOSE 4041
# No shell and no init in between: leasehold is PID 1, and gets SIGTERM itself.
ENTRYPOINT ["leasehold"]
