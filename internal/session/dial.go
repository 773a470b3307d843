package session

import (
	"crypto/tls"
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/grant"
)

// Dial is how clients, and standbys, connect to a server. It does not wait.
func Dial(addr string, config *tls.Config) (*grpc.ClientConn, error) {
	security := insecure.NewCredentials()
	if config != nil {
		security = credentials.NewTLS(config)
	}
	return grpc.NewClient("passthrough:///"+addr,
		grpc.WithTransportCredentials(security),
		grpc.WithStaticStreamWindowSize(api.StreamWindow),
		grpc.WithStaticConnWindowSize(api.ConnectionWindow),
		grpc.WithSharedWriteBuffer(true),
		grpc.WithDisableRetry(),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 15 * time.Second, Timeout: 5 * time.Second}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 2, MaxDelay: 500 * time.Millisecond},
			MinConnectTimeout: 5 * time.Second,
		}),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(api.Codec{}), grpc.MaxCallRecvMsgSize(math.MaxInt32)),
	)
}

// grpcPreamble is what gRPC puts around the cause of a failed connection.
var grpcPreamble = regexp.MustCompile(`^connection error: desc = "(transport: )?(Error while dialing: )?(dial tcp [^ ]+: )?(connect: )?|"$`)

// Unreachable is the error for servers that each failed in its own way.
func Unreachable(addrs []string, failures []error) error {
	causes := make([]string, len(addrs))
	for i, err := range failures {
		if why := api.FailureOf(err); why != nil && why.Reason != api.Reason_REASON_UNAVAILABLE {
			return ErrorOf(why)
		}
		causes[i] = fmt.Sprintf("%s (%s)", addrs[i], grpcPreamble.ReplaceAllString(status.Convert(err).Message(), ""))
	}
	return fmt.Errorf("%w at %s", grant.ErrUnavailable, strings.Join(causes, ", "))
}
