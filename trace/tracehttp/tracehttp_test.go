package tracehttp_test

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/takt/takt/trace"
	"github.com/takt/takt/trace/tracehttp"
)

func Example() {
	web, api := trace.NewRecorder("web", io.Discard), trace.NewRecorder("api", io.Discard)
	server := httptest.NewServer(tracehttp.Handler(api, http.NotFoundHandler()))
	defer server.Close()
	client := &http.Client{Transport: tracehttp.Transport(web, nil)}

	reply, err := client.Get(server.URL + "/cart")
	if err != nil {
		log.Fatal(err)
	}
	defer reply.Body.Close()
	fmt.Println(reply.Header.Get(trace.Header))
	// Output: api=2,web=1
}

func TestEveryWayOfReplyingIsStamped(t *testing.T) {
	for name, serve := range map[string]func(http.ResponseWriter){
		"silently":    func(http.ResponseWriter) {},
		"by writing":  func(w http.ResponseWriter) { fmt.Fprint(w, "a"); fmt.Fprint(w, "b") },
		"by copying":  func(w http.ResponseWriter) { _, _ = w.(io.ReaderFrom).ReadFrom(strings.NewReader("a")) },
		"by flushing": func(w http.ResponseWriter) { w.(http.Flusher).Flush() },
		"controlled":  func(w http.ResponseWriter) { _ = http.NewResponseController(w).Flush() },
		"after hints": func(w http.ResponseWriter) { w.WriteHeader(http.StatusEarlyHints); w.WriteHeader(http.StatusOK) },
	} {
		t.Run(name, func(t *testing.T) {
			var webLog, apiLog bytes.Buffer
			server := httptest.NewServer(tracehttp.Handler(trace.NewRecorder("api", &apiLog), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { serve(w) })))
			req, _ := http.NewRequest(http.MethodGet, server.URL+"/cart?key=secret", nil)
			reply, err := tracehttp.Transport(trace.NewRecorder("web", &webLog), nil).RoundTrip(req)
			if err != nil {
				t.Fatal(err)
			}
			reply.Body.Close()
			server.Close()
			text := webLog.String() + apiLog.String()
			logs, err := trace.Read(trace.Format{}, trace.Source{R: strings.NewReader(text)})
			if err != nil {
				t.Fatal(err)
			}
			if m := logs.Executions[0].Messages; len(m) != 2 || m[0].Label != "GET /cart" || m[1].Label != "200 OK" || strings.Contains(text, "secret") || len(req.Header) > 0 {
				t.Error(text, req.Header)
			}
		})
	}
}

func TestBadStampsFailNothing(t *testing.T) {
	for stamp, ignored := range map[string]uint64{"": 0, "{nonsense": 1, strings.Repeat("a=1,", 10_000) + "a=1": 1} {
		api := trace.NewRecorder("api", io.Discard)
		req, reply := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
		req.Header.Set(trace.Header, stamp)
		tracehttp.Handler(api, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "served") })).ServeHTTP(reply, req)
		if reply.Body.String() != "served" || api.Ignored() != ignored || (reply.Header().Get(trace.Header) == "") != (stamp == "") {
			t.Errorf("%.20q: replied %v %q, with %d ignored", stamp, reply.Header(), reply.Body, api.Ignored())
		}
	}
}
