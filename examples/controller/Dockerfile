# From the repository's root: docker build -f examples/controller/Dockerfile -t tfsafe-controller .
FROM golang:1.26 AS build
WORKDIR /src
COPY . .
ENV CGO_ENABLED=0
RUN go build -o /out/tfsafe ./cmd/tfsafe && go -C examples/controller build -o /out/controller .

FROM debian:bookworm-slim
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates git && rm -rf /var/lib/apt/lists/*
COPY --from=build /out/ /usr/local/bin/
USER 65532
ENTRYPOINT ["controller"]
