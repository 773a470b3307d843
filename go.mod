module github.com/takt/takt

go 1.26.0

require (
	github.com/creack/pty v1.1.24
	github.com/dlclark/regexp2/v2 v2.13.3
	github.com/dustin/go-humanize v1.1.0
	github.com/felixge/httpsnoop v1.1.0
	github.com/mattn/go-runewidth v0.0.31
	github.com/planetscale/vtprotobuf v0.6.1-0.20240319094008-0393e58bdf10
	github.com/spf13/cobra v1.10.2
	github.com/spf13/pflag v1.0.10
	golang.org/x/sys v0.50.0
	golang.org/x/term v0.48.0
	golang.org/x/text v0.43.0
	google.golang.org/grpc v1.86.0
	google.golang.org/protobuf v1.36.12
	pgregory.net/rapid v1.3.0
)

require (
	github.com/clipperhouse/uax29/v2 v2.2.0 // indirect
	github.com/inconshreveable/mousetrap v1.1.0 // indirect
	golang.org/x/net v0.62.0 // indirect
	google.golang.org/genproto/googleapis/rpc v0.0.0-20260921155816-b14227669459 // indirect
)

require github.com/tidwall/btree v1.8.2

require github.com/anishathalye/porcupine v1.3.1

require github.com/beevik/ntp v1.6.0

require github.com/chromedp/chromedp v0.24.0

require github.com/chromedp/cdproto v0.160.1

require github.com/go-json-experiment/json v0.0.0-20260213210345-44df1a37e875 // indirect

require connectrpc.com/connect v1.21.1

require github.com/gofrs/flock v0.13.2

require github.com/soheilhy/cmux v0.1.5

require go.etcd.io/etcd/api/v3 v3.7.4

require go.etcd.io/etcd/client/pkg/v3 v3.7.4

require go.etcd.io/etcd/client/v3 v3.7.4

require go.etcd.io/etcd/server/v3 v3.7.4

require go.uber.org/zap v1.27.1

require github.com/beorn7/perks v1.0.1 // indirect

require github.com/cenkalti/backoff/v5 v5.0.3 // indirect

require github.com/cespare/xxhash/v2 v2.3.0

require github.com/coreos/go-semver v0.3.1 // indirect

require github.com/coreos/go-systemd/v22 v22.7.0 // indirect

require github.com/go-logr/logr v1.4.4 // indirect

require github.com/go-logr/stdr v1.2.2 // indirect

require github.com/golang-jwt/jwt/v5 v5.3.1

require github.com/golang/protobuf v1.5.4 // indirect

require github.com/google/go-cmp v0.7.0 // indirect

require github.com/google/uuid v1.6.0

require github.com/gorilla/websocket v1.5.3 // indirect

require github.com/grpc-ecosystem/go-grpc-middleware/providers/prometheus v1.1.0 // indirect

require github.com/grpc-ecosystem/go-grpc-middleware/v2 v2.3.3 // indirect

require github.com/grpc-ecosystem/grpc-gateway/v2 v2.29.0 // indirect

require github.com/jonboulle/clockwork v0.5.0 // indirect

require github.com/munnerz/goautoneg v0.0.0-20191010083416-a7dc8b61c822 // indirect

require github.com/prometheus/client_golang v1.23.2

require github.com/prometheus/client_model v0.6.2 // indirect

require github.com/prometheus/common v0.67.5 // indirect

require github.com/prometheus/procfs v0.16.1 // indirect

require github.com/sirupsen/logrus v1.9.4 // indirect

require github.com/tmc/grpc-websocket-proxy v0.0.0-20220101234140-673ab2c3ae75 // indirect

require github.com/xiang90/probing v0.0.0-20221125231312-a49e3df8f510 // indirect

require go.etcd.io/bbolt v1.5.0 // indirect

require go.etcd.io/etcd/pkg/v3 v3.7.4 // indirect

require go.etcd.io/raft/v3 v3.7.0 // indirect

require go.opentelemetry.io/auto/sdk v1.2.1 // indirect

require go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc v0.68.0 // indirect

require go.opentelemetry.io/otel v1.47.0 // indirect

require go.opentelemetry.io/otel/exporters/otlp/otlptrace v1.45.0 // indirect

require go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc v1.45.0 // indirect

require go.opentelemetry.io/otel/log v1.47.0 // indirect

require go.opentelemetry.io/otel/metric v1.47.0 // indirect

require go.opentelemetry.io/otel/sdk v1.47.0 // indirect

require go.opentelemetry.io/otel/trace v1.47.0 // indirect

require go.opentelemetry.io/proto/otlp v1.11.0 // indirect

require go.uber.org/multierr v1.11.0 // indirect

require go.yaml.in/yaml/v2 v2.4.3 // indirect

require golang.org/x/crypto v0.58.0 // indirect

require golang.org/x/time v0.15.0 // indirect

require google.golang.org/genproto/googleapis/api v0.0.0-20260921155816-b14227669459 // indirect

require gopkg.in/natefinch/lumberjack.v2 v2.2.1 // indirect

require k8s.io/utils v0.0.0-20260108192941-914a6e750570 // indirect

require sigs.k8s.io/yaml v1.6.0 // indirect

require github.com/rogpeppe/go-internal v1.16.0

require golang.org/x/tools v0.51.0 // indirect

require (
	github.com/go-co-op/gocron/v2 v2.23.2
	golang.org/x/sync v0.24.0
)

require github.com/robfig/cron/v3 v3.0.1 // indirect

require github.com/google/renameio/v2 v2.0.2

require github.com/jackc/pgx/v5 v5.13.0

require github.com/jackc/pgpassfile v1.0.0 // indirect

require github.com/jackc/pgservicefile v0.0.0-20240606120523-5a60cdf6a761 // indirect

require github.com/jackc/puddle/v2 v2.2.3 // indirect
