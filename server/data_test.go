package server_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/takt/takt/takttest"
)

func TestDataOverJSON(t *testing.T) {
	t.Parallel()
	cluster := takttest.Start(t, 3)
	const transfer = `{"script": "require a >= 70\nadd a -70\nget a", "requestId": "%s"}`
	// The servers take turns, so that calls are forwarded and causal reads go to standbys.
	for i, c := range []struct{ method, body, want string }{
		{"Put", `{"key": "a", "value": "100"}`, `200 {"position":"1"}`},
		{"Get", `{"key": "a", "after": 1}`, `200 {"found":true,"value":"100","position":"1"}`},
		{"Put", `{"key": "b", "binary": "/w=="}`, `200`},
		{"Get", `{"key": "b"}`, `"binary":"/w=="`},
		{"Get", `{"key": "none"}`, `200 {"found":false,"position":"2"}`},
		{"Put", `{"key": "b"}`, `400 {"code":"invalid_argument","message":"the value is missing`},
		{"Put", `{"key": "b", "value": "", "fence": [7]}`, `409`},
		{"Get", `{"key": "a", "store": "none"}`, `404`},
		{"Get", `{"key": "a", "store": "none", "after": 0}`, `404`},
		{"Get", `{"key": "a", "after": 99, "wait": "0.01s"}`, `400 {"code":"failed_precondition"`},

		{"Txn", fmt.Sprintf(transfer, "one"), `{"committed":true,"reason":"","results":[{"line":3,"items":[{"key":"a","value":"30"}]`},
		{"Txn", fmt.Sprintf(transfer, "one"), `{"committed":true,"reason":"","results":[],"position":"3","replayed":true`},
		{"Txn", fmt.Sprintf(transfer, "two"), `200 {"committed":false,"reason":"line 1: \"a\" is 30, and is required to be >= 70"`},
		{"Txn", `{"script": "begin\nadd b 1\ncommit"}`, `"committed":false,"reason":"line 2: \"b\" holds`},
		{"Txn", `{"script": "add a 9223372036854775807"}`, `would pass 64 bits`},
		{"Txn", `{"script": "del a\noops"}`, `400 {"code":"invalid_argument","message":"the script, line 2, column 1`},

		{"Scan", `{"pageSize": 1}`, `{"items":[{"key":"a","value":"30"}],"next":"a\u0000"`},
		{"Scan", `{"from": "a\u0000", "after": 3}`, `{"items":[{"key":"b","binary":"/w=="}],"next":""`},
		{"Delete", `{"key": "b"}`, `200 {"position":"4"}`},
		{"Watch", `{"prefix": "b", "after": 2, "wait": "30s"}`, `{"changes":[{"position":"4","items":[{"key":"b"}]}],"position":"4"}`},
		{"Watch", `{"prefix": "quiet", "wait": "0.01s"}`, `200 {"changes":[]`},

		{"CreateStore", `{"name": "s", "scheduler": "2pl"}`, `"recovery":"log"`},
		{"Get", `{"key": "a", "store": "s", "after": 0}`, `200 {"found":false`},
		{"CreateStore", `{"name": "t", "scheduler": "mvcc"}`, `400`},
		{"DeleteStore", `{"name": "s"}`, `200`},
		{"Stores", `{}`, `{"stores":[{"name":"default","scheduler":"strict-2pl","recovery":"workspace","thomas":false,"keys":"1","bytes":"51",`},
	} {
		response, err := http.Post("http://"+cluster.Addr(i%3)+"/takt.v1.Takt/"+c.method, "application/json", strings.NewReader(c.body))
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if got := fmt.Sprintf("%d %s", response.StatusCode, body); !strings.Contains(got, c.want) {
			t.Errorf("%s %s: got %s, want %s", c.method, c.body, got, c.want)
		}
	}
}
