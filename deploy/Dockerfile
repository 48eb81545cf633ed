# From the repository's root: docker build --file deploy/Dockerfile --build-arg VERSION=1.0.0 --tag ledger:1.0.0 .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=unknown
RUN CGO_ENABLED=0 go build -ldflags "-s -w -X main.version=$VERSION" -o out/ledger ./cmd/ledger
RUN mkdir -m 1777 out/tmp

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/out/ /
USER 65532:65532
ENV LEDGER_HTTP_ADDR=:8080
EXPOSE 8080
ENTRYPOINT ["/ledger"]
CMD ["serve"]
