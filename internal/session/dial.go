package session

import (
	"crypto/tls"
	"fmt"
	"math"
	"net"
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

// TLS gives the settings for a connection to a host. Nil is plain text.
type TLS func(host string) *tls.Config

// Dial is how clients, and standbys, connect to a server. It does not wait.
func Dial(addr string, config TLS) (*grpc.ClientConn, error) {
	security := insecure.NewCredentials()
	if config != nil {
		host, _, _ := net.SplitHostPort(addr)
		security = credentials.NewTLS(config(host))
	}
	return grpc.NewClient("passthrough:///"+addr,
		grpc.WithTransportCredentials(security),
		grpc.WithStaticStreamWindowSize(api.StreamWindow),
		grpc.WithStaticConnWindowSize(api.ConnectionWindow),
		grpc.WithDisableRetry(),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 30 * time.Second, Timeout: 5 * time.Second}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 2, MaxDelay: 500 * time.Millisecond},
			MinConnectTimeout: 5 * time.Second,
		}),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(api.Codec{}), grpc.MaxCallRecvMsgSize(math.MaxInt32)),
	)
}

// causeOf is the text of an error, less what gRPC puts around a failed connection.
func causeOf(err error) string {
	preamble := regexp.MustCompile(`^connection error: desc = "(transport: )?(Error while dialing: )?(dial tcp [^ ]+: )?(connect: )?|"$`)
	hungUp := regexp.MustCompile(`^error reading server preface: (EOF|.*reset by peer)$|^write tcp .*(broken pipe|reset by peer)$`)
	cause := preamble.ReplaceAllString(status.Convert(err).Message(), "")
	if hungUp.MatchString(cause) {
		return "it hung up, as a server with TLS does on a client without"
	}
	return cause
}

// Unreachable is the error for servers that each failed in its own way.
func Unreachable(addrs []string, failures []error) error {
	causes := make([]string, len(addrs))
	for i, err := range failures {
		if why := api.FailureOf(err); why != nil && why.Reason != api.Reason_REASON_UNAVAILABLE {
			return ErrorOf(why)
		}
		causes[i] = fmt.Sprintf("%s (%s)", addrs[i], causeOf(err))
	}
	return fmt.Errorf("%w at %s", grant.ErrUnavailable, strings.Join(causes, ", "))
}
