# docker build -t takt .
# docker run -v takt-data:/data -v "$PWD/takt-tls/server-a:/tls:ro" -p 7411:7411 -p 7412:7412 takt serve \
#   --name a --cluster a=10.0.0.1:7412,b=10.0.0.2:7412,c=10.0.0.3:7412 --advertise 10.0.0.1:7411 --peer-listen 0.0.0.0:7412
#
# A container is reached from beyond its loopback, so it needs certificates, which user 65532 must be able to read.
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /takt ./cmd/takt && mkdir -m 700 /data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /takt /takt
COPY --from=build --chown=65532:65532 /data /data
USER 65532:65532
ENV TAKT_DATA=/data TAKT_TLS=/tls TAKT_LISTEN=0.0.0.0:7411
VOLUME /data
EXPOSE 7411 7412
ENTRYPOINT ["/takt"]
CMD ["serve"]
