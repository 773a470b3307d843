package server

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"

	"connectrpc.com/connect"
	"github.com/soheilhy/cmux"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/auth"
)

// This file finds out who sent a request, on either protocol. access.go says what they may do.

type (
	callerKey     struct{}
	connectionKey struct{}
)

// callerOf is who a request is from. The server's own requests are from auth.Local.
func callerOf(ctx context.Context) auth.Identity {
	if id, ok := ctx.Value(callerKey{}).(auth.Identity); ok {
		return id
	}
	return auth.Local
}

// identityOf names the owner of what a call opens. Without TLS all are the same.
func identityOf(ctx context.Context) string { return callerOf(ctx).Name }

// onBehalfHeader tells the coordinator whose request a standby is passing on.
const onBehalfHeader = "takt-caller-bin"

func (s *Server) onBehalf(ctx context.Context) context.Context {
	if s.tls == nil {
		return ctx
	}
	text, _ := json.Marshal(callerOf(ctx)) // all its fields can be marshalled
	return metadata.AppendToOutgoingContext(ctx, onBehalfHeader, string(text))
}

// authenticate returns ctx with the caller of a gRPC method.
func (s *Server) authenticate(ctx context.Context, method string) (context.Context, error) {
	if method == grpc_health_v1.Health_Check_FullMethodName {
		return context.WithValue(ctx, callerKey{}, auth.Identity{}), nil
	}
	var connection *tls.ConnectionState
	if p, ok := peer.FromContext(ctx); ok {
		if info, ok := p.AuthInfo.(credentials.TLSInfo); ok {
			connection = &info.State
		}
	}
	id, err := s.tls.Authenticate(connection, strings.Join(metadata.ValueFromIncomingContext(ctx, "authorization"), ","))
	if err != nil {
		return nil, api.Fail(api.Reason_REASON_UNAUTHENTICATED, "%v", err).Err()
	}
	if header := metadata.ValueFromIncomingContext(ctx, onBehalfHeader); len(header) > 0 || method == api.Takt_Forward_FullMethodName {
		if err := id.May(auth.Server); err != nil {
			return nil, denied(err).Err()
		}
		id = auth.Identity{}
		if err := json.Unmarshal([]byte(strings.Join(header, "")), &id); err != nil {
			return nil, api.Invalid("%s: %v", onBehalfHeader, err).Err()
		}
	}
	return context.WithValue(ctx, callerKey{}, id), nil
}

// guardGRPC is the options that put every method behind the guard.
func (s *Server) guardGRPC() []grpc.ServerOption {
	if s.tls == nil {
		return nil
	}
	return []grpc.ServerOption{
		grpc.Creds(handshaken{insecure.NewCredentials()}),
		grpc.ChainUnaryInterceptor(func(ctx context.Context, request any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
			ctx, err := s.authenticate(ctx, info.FullMethod)
			if err != nil {
				return nil, err
			}
			return authorize(ctx, request, info, next)
		}),
		grpc.ChainStreamInterceptor(func(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, next grpc.StreamHandler) error {
			ctx, err := s.authenticate(stream.Context(), info.FullMethod)
			if err != nil {
				return err
			}
			return next(service, guardedStream{stream, ctx, info.FullMethod})
		}),
	}
}

type guardedStream struct {
	grpc.ServerStream
	ctx    context.Context
	method string
}

func (g guardedStream) Context() context.Context { return g.ctx }

func (g guardedStream) RecvMsg(message any) error {
	if err := g.ServerStream.RecvMsg(message); err != nil || g.method == api.Takt_Session_FullMethodName {
		return err // a session's requests are screened one by one
	}
	return denied(mayCall(callerOf(g.ctx), message)).Err()
}

// handshaken shows gRPC the TLS that the port has already done.
type handshaken struct {
	credentials.TransportCredentials
}

func (handshaken) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return conn, credentials.TLSInfo{State: *connectionState(conn)}, nil
}

// connectionState is nil without TLS.
func connectionState(conn net.Conn) *tls.ConnectionState {
	if secure, ok := conn.(*cmux.MuxConn).Conn.(*tls.Conn); ok {
		return new(secure.ConnectionState())
	}
	return nil
}

func rememberConnection(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connectionKey{}, connectionState(conn))
}

// guardHTTP lets through only a known caller, on behalf of no other web site.
func (s *Server) guardHTTP(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := errors.Join(s.checkHost(r.Host), checkOrigin(r)); err != nil {
			refuse(w, http.StatusForbidden, connect.CodePermissionDenied, err.Error())
			return
		}
		if s.tls != nil {
			id, err := s.tls.Authenticate(r.Context().Value(connectionKey{}).(*tls.ConnectionState), r.Header.Get("Authorization"))
			if err != nil && !isPublic(r.URL) { // there, a stranger goes on with no rights
				w.Header().Set("WWW-Authenticate", `Bearer realm="takt"`)
				refuse(w, http.StatusUnauthorized, connect.CodeUnauthenticated, err.Error())
				return
			}
			r = r.WithContext(context.WithValue(r.Context(), callerKey{}, id))
		}
		next.ServeHTTP(w, r)
	})
}

// isPublic is true of the paths that reveal nothing: the probes, and the web page's own files.
func isPublic(u *url.URL) bool {
	path := u.EscapedPath()
	return path == "/" || path == "/healthz" || path == "/readyz" || strings.HasPrefix(path, "/static/")
}

// checkHost stops a web site that has pointed its own name at this server's address.
func (s *Server) checkHost(hostPort string) error {
	host := (&url.URL{Host: hostPort}).Hostname()
	switch {
	case isLoopback(host):
	case s.tls == nil:
		return errors.New("without TLS, the Host header must be localhost or a loopback address")
	case net.ParseIP(host) == nil && s.tls.Certificate().VerifyHostname(host) != nil:
		return errors.New("the Host header is not a name in this server's certificate; 'takt init --alias' adds one")
	}
	return nil
}

func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// checkOrigin is stricter than [http.CrossOriginProtection], which lets every GET
// through. Only a link that the user follows may come from another site.
func checkOrigin(r *http.Request) error {
	_, host, _ := strings.Cut(r.Header.Get("Origin"), "://")
	foreign := r.Header.Get("Origin") != "" && !strings.EqualFold(host, r.Host)
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" && site != "same-origin" && site != "none" {
		foreign = foreign || r.Method != http.MethodGet || r.Header.Get("Sec-Fetch-Dest") != "document"
	}
	if foreign {
		return errors.New("a request from another web site is refused")
	}
	return nil
}
