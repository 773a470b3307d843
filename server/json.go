package server

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"

	"connectrpc.com/connect"
	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/takt/takt/api"
)

// routeJSON serves each unary gRPC method by Connect's conventions too.
func routeJSON(routes *http.ServeMux, takt api.TaktServer) {
	prefix := "/" + api.Takt_ServiceDesc.ServiceName + "/"
	var names []string
	for _, method := range api.Takt_ServiceDesc.Methods {
		if path := prefix + method.MethodName; path != api.Takt_Forward_FullMethodName {
			names = append(names, method.MethodName)
			routes.Handle(path, requireContentType(connect.NewUnaryHandler(path, overHTTP(takt, method),
				connect.WithReadMaxBytes(api.MaxMessageBytes),
				connect.WithCompressMinBytes(16<<10),
				connect.WithCodec(codec{"json", marshalJSON, unmarshalJSON}),
				connect.WithCodec(codec{"json; charset=utf-8", marshalJSON, unmarshalJSON}),
				connect.WithCodec(codec{"proto", proto.Marshal, proto.Unmarshal}),
			)))
		}
	}
	routes.HandleFunc(prefix, func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, http.StatusNotFound, connect.CodeUnimplemented, "no such method; there are "+strings.Join(names, ", "))
	})
}

// requireContentType explains the two mistakes that Connect answers with an empty body.
func requireContentType(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch kind := r.Header.Get("Content-Type"); {
		case r.Method != http.MethodPost:
			w.Header().Set("Allow", http.MethodPost)
			refuse(w, http.StatusMethodNotAllowed, connect.CodeInvalidArgument, "use POST")
		case !strings.HasPrefix(kind, "application/") || strings.HasSuffix(kind, "urlencoded"):
			refuse(w, http.StatusUnsupportedMediaType, connect.CodeInvalidArgument, "send the header Content-Type: application/json")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func refuse(w http.ResponseWriter, httpStatus int, code connect.Code, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(httpStatus)
	_ = json.NewEncoder(w).Encode(map[string]string{"code": code.String(), "message": message})
}

// body is a request that is decoded only once its method has said into what, or a reply.
type body struct {
	decode func(proto.Message) error
	reply  proto.Message
}

func overHTTP(takt api.TaktServer, method grpc.MethodDesc) func(context.Context, *connect.Request[body]) (*connect.Response[body], error) {
	return func(ctx context.Context, request *connect.Request[body]) (*connect.Response[body], error) {
		addr, _ := netip.ParseAddrPort(request.Peer().Addr)
		ctx = peer.NewContext(ctx, &peer.Peer{Addr: net.TCPAddrFromAddrPort(addr)})
		reply, err := method.Handler(takt, ctx, func(into any) error {
			if request.Msg.decode == nil {
				return nil
			}
			return request.Msg.decode(into.(proto.Message))
		}, authorize)
		if err != nil {
			s := status.Convert(err)
			return nil, connect.NewError(connect.Code(s.Code()), errors.New(s.Message()))
		}
		return connect.NewResponse(&body{reply: reply.(proto.Message)}), nil
	}
}

// codec is a [connect.Codec] for bodies.
type codec struct {
	name      string
	marshal   func(proto.Message) ([]byte, error)
	unmarshal func([]byte, proto.Message) error
}

func (c codec) Name() string { return c.name }

func (c codec) Marshal(v any) ([]byte, error) {
	if b, ok := v.(*body); ok {
		return c.marshal(b.reply)
	}
	return c.marshal(v.(proto.Message))
}

func (c codec) Unmarshal(data []byte, v any) error {
	data = bytes.Clone(data)
	v.(*body).decode = func(into proto.Message) error {
		if err := c.unmarshal(data, into); err != nil {
			return api.Invalid("%v", err).Err()
		}
		return nil
	}
	return nil
}

// marshalJSON takes out the spaces that protojson scatters at random.
func marshalJSON(m proto.Message) ([]byte, error) {
	data, err := protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(m)
	if err != nil {
		return nil, err
	}
	var compact bytes.Buffer
	err = json.Compact(&compact, data)
	return compact.Bytes(), err
}

// unmarshalJSON refuses unknown fields: a misspelt "wait" would quietly turn a wait into a try.
func unmarshalJSON(data []byte, m proto.Message) error {
	if data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\uFEFF"))); len(data) == 0 {
		return nil
	}
	err := protojson.Unmarshal(data, m)
	if err == nil {
		return nil
	}
	text := strings.TrimLeft(strings.TrimPrefix(err.Error(), "proto:"), " \u00a0")
	if strings.Contains(text, "Duration") || strings.Contains(text, "unexpected token") {
		text += `; a duration is a string of seconds, such as "90s" or "0.5s"`
	}
	return fmt.Errorf("the JSON body: %s", text)
}
