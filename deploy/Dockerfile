# From the repository's root: docker build -f deploy/Dockerfile -t tokwire .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /tokwire ./cmd/tokwire
# COPY keeps the mode of a folder only when it is inside the one that is copied.
RUN mkdir /rootfs && mkdir -m 1777 /rootfs/tmp /rootfs/state

FROM scratch
# run --intercept keeps certificates in /tmp.
COPY --from=build /rootfs/ /
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /tokwire /tokwire
USER 65532:65532
# Nothing outside a container can reach its loopback. The history is in /state/tokwire, and lasts if /state is a volume.
ENV TOKWIRE_LISTEN=:8410 TOKWIRE_WEB_LISTEN_ADDRESS=:8411 XDG_STATE_HOME=/state
EXPOSE 8410 8411
ENTRYPOINT ["/tokwire"]
CMD ["serve"]
