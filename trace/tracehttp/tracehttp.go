// Package tracehttp carries a [trace.Recorder]'s stamps on HTTP requests and
// their replies, in the header [trace.Header]. A stamp that cannot be used is
// ignored and counted, and never fails a request.
//
// A request is logged as its method and path. Its query, headers and body are not.
package tracehttp

import (
	"cmp"
	"io"
	"net/http"
	"strconv"

	"github.com/felixge/httpsnoop"

	"github.com/takt/takt/trace"
)

// Transport records the requests that go through base, and their replies. A nil
// base means [http.DefaultTransport]. Every server that it reaches learns the
// names of the hosts in the clock, so use it for your own services.
func Transport(r *trace.Recorder, base http.RoundTripper) http.RoundTripper {
	if base == nil {
		base = http.DefaultTransport
	}
	return &transport{r, base}
}

type transport struct {
	recorder *trace.Recorder
	base     http.RoundTripper
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context()) // the caller's request must not change
	if req.Header == nil {
		req.Header = http.Header{}
	}
	req.Header.Set(trace.Header, t.recorder.Send(requestLabel(req), req.URL.Host))
	reply, err := t.base.RoundTrip(req)
	if err != nil {
		t.recorder.Event("no reply to " + requestLabel(req))
		return nil, err
	}
	t.recorder.Receive(replyLabel(reply.StatusCode), reply.Header.Get(trace.Header))
	return reply, nil
}

// CloseIdleConnections is what [http.Client.CloseIdleConnections] looks for.
func (t *transport) CloseIdleConnections() { (&http.Client{Transport: t.base}).CloseIdleConnections() }

// Handler records the requests that next serves, and their replies. A reply is
// stamped when its header is written, and only if the request had a stamp.
func Handler(r *trace.Recorder, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		stamp := req.Header.Get(trace.Header)
		r.Receive(requestLabel(req), stamp)
		replied := false
		reply := func(status int) {
			if replied || status < http.StatusOK && status != http.StatusSwitchingProtocols {
				return
			}
			replied = true
			if own := r.Send(replyLabel(status), cmp.Or(trace.Sender(stamp), "a client")); stamp != "" {
				w.Header().Set(trace.Header, own)
			} else {
				w.Header().Del(trace.Header) // a proxy has copied it from its own call
			}
		}
		next.ServeHTTP(beforeHeader(w, reply), req)
		reply(http.StatusOK)
	})
}

// beforeHeader calls f ahead of anything that could send w's header.
func beforeHeader(w http.ResponseWriter, f func(status int)) http.ResponseWriter {
	return httpsnoop.Wrap(w, httpsnoop.Hooks{
		WriteHeader: func(next httpsnoop.WriteHeaderFunc) httpsnoop.WriteHeaderFunc {
			return func(status int) { f(status); next(status) }
		},
		Write: func(next httpsnoop.WriteFunc) httpsnoop.WriteFunc {
			return func(b []byte) (int, error) { f(http.StatusOK); return next(b) }
		},
		ReadFrom: func(next httpsnoop.ReadFromFunc) httpsnoop.ReadFromFunc {
			return func(r io.Reader) (int64, error) { f(http.StatusOK); return next(r) }
		},
		Flush: func(next httpsnoop.FlushFunc) httpsnoop.FlushFunc {
			return func() { f(http.StatusOK); next() }
		},
	})
}

func requestLabel(req *http.Request) string {
	return cmp.Or(req.Method, http.MethodGet) + " " + cmp.Or(req.URL.Path, "/")
}

func replyLabel(status int) string { return strconv.Itoa(status) + " " + http.StatusText(status) }
