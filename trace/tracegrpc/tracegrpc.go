// Package tracegrpc carries a [trace.Recorder]'s stamps on gRPC calls: in the
// request's metadata, and in the reply's trailer. A stamp that cannot be used is
// ignored and counted, and never fails a call.
//
// The messages of a stream have no metadata, so only its opening and its end
// are stamped. To trace each, send it with the stamp from [trace.Recorder.Send].
package tracegrpc

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/takt/takt/trace"
)

// UnaryClient is an interceptor for [grpc.WithChainUnaryInterceptor].
func UnaryClient(r *trace.Recorder) grpc.UnaryClientInterceptor {
	return func(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		var trailer metadata.MD
		err := invoke(call(ctx, r, method, conn), method, req, reply, conn, append([]grpc.CallOption{grpc.Trailer(&trailer)}, options...)...)
		ended(r, method, trailer, err)
		return err
	}
}

// StreamClient is an interceptor for [grpc.WithChainStreamInterceptor].
func StreamClient(r *trace.Recorder) grpc.StreamClientInterceptor {
	return func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
		stream, err := open(call(ctx, r, method, conn), desc, conn, method, options...)
		if err != nil {
			ended(r, method, nil, err)
			return nil, err
		}
		return &clientStream{ClientStream: stream, recorder: r, method: method, oneReply: !desc.ServerStreams}, nil
	}
}

type clientStream struct {
	grpc.ClientStream
	recorder *trace.Recorder
	method   string
	oneReply bool
	end      sync.Once
}

func (s *clientStream) RecvMsg(m any) error {
	err := s.ClientStream.RecvMsg(m)
	if err != nil || s.oneReply {
		s.end.Do(func() {
			if errors.Is(err, io.EOF) {
				ended(s.recorder, s.method, s.Trailer(), nil)
			} else {
				ended(s.recorder, s.method, s.Trailer(), err)
			}
		})
	}
	return err
}

// call records a call, and puts its stamp in place of any that is being passed on.
func call(ctx context.Context, r *trace.Recorder, method string, conn *grpc.ClientConn) context.Context {
	md, ok := metadata.FromOutgoingContext(ctx) // a copy
	if !ok {
		md = metadata.MD{}
	}
	md.Set(trace.Header, r.Send(path.Base(method), conn.Target()))
	return metadata.NewOutgoingContext(ctx, md)
}

func ended(r *trace.Recorder, method string, trailer metadata.MD, err error) {
	if stamp := last(trailer.Get(trace.Header)); stamp != "" || err == nil {
		r.Receive(replyLabel(err), stamp)
	} else {
		r.Event(path.Base(method) + " failed: " + replyLabel(err))
	}
}

// UnaryServer is an interceptor for [grpc.ChainUnaryInterceptor].
func UnaryServer(r *trace.Recorder) grpc.UnaryServerInterceptor {
	return func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (reply any, err error) {
		serve(ctx, r, info.FullMethod, func() error {
			reply, err = handle(ctx, req)
			return err
		})
		return reply, err
	}
}

// StreamServer is an interceptor for [grpc.ChainStreamInterceptor].
func StreamServer(r *trace.Recorder) grpc.StreamServerInterceptor {
	return func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) (err error) {
		serve(stream.Context(), r, info.FullMethod, func() error {
			err = handle(server, stream)
			return err
		})
		return err
	}
}

// serve stamps the reply only if the request had a stamp.
func serve(ctx context.Context, r *trace.Recorder, method string, handle func() error) {
	stamp := last(metadata.ValueFromIncomingContext(ctx, trace.Header))
	r.Receive(path.Base(method), stamp)
	if own := r.Send(replyLabel(handle()), cmp.Or(trace.Sender(stamp), "a client")); stamp != "" {
		_ = grpc.SetTrailer(ctx, metadata.Pairs(trace.Header, own)) // fails only once the client has gone
	}
}

func replyLabel(err error) string { return status.Code(err).String() }

func last(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1]
}
