FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETOS TARGETARCH
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags=-s -o /out/sluice . && mkdir /empty

FROM scratch
# For backups to S3.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=65532:65532 /empty /data
COPY --from=build --chown=65532:65532 /empty /tmp
COPY --from=build /out/sluice /sluice
USER 65532:65532
# A published port cannot reach a container's loopback. The node then wants a password, or SLUICE_INSECURE=true.
ENV SLUICE_BIND=0.0.0.0
EXPOSE 6379 9720 9121
ENTRYPOINT ["/sluice"]
CMD ["node", "start"]
