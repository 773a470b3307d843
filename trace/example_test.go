package trace_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/takt/takt/trace"
)

func Example() {
	var webLog, apiLog bytes.Buffer // or trace.Create("logs", "web")
	web, api := trace.NewRecorder("web", &webLog), trace.NewRecorder("api", &apiLog)

	stamp := web.Send("ORDER", "api") // put it in the message
	api.Event("warm the cache")
	api.Receive("ORDER", stamp)

	logs, err := trace.Read(trace.Format{}, trace.Source{Name: "web", R: &webLog}, trace.Source{Name: "api", R: &apiLog})
	if err != nil {
		log.Fatal(err)
	}
	x := logs.Executions[0]
	send, _ := x.Find("web:1")
	for i, e := range x.Events {
		fmt.Printf("%s %q: %v\n", x.ID(i), e.Text, x.Compare(i, send))
	}
	// Output:
	// api:1 "warm the cache": concurrent
	// web:1 "send ORDER to api": equal
	// api:2 "receive ORDER from web": after
}
