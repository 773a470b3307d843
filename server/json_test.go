package server_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/proctest"
	"github.com/takt/takt/internal/session"
	"github.com/takt/takt/takttest"
)

// answer has the fields of all the replies that these tests look at.
type answer struct {
	Status                          int
	Message, Lease, Token, ValidFor string
	Resign                          []string
	Leader                          struct{ Value, Token string }
	Locks                           []struct{ HolderCount, WaiterCount int }
}

// curl calls the JSON methods of one server.
type curl struct {
	t    *testing.T
	addr string
}

func (c curl) try(ctx context.Context, method, body string) (a answer) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+c.addr+"/takt.v1.Takt/"+method, strings.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return answer{Message: err.Error()}
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&a); err != nil {
		a.Message = err.Error()
	}
	a.Status = response.StatusCode
	return a
}

func (c curl) want(status int, method, format string, args ...any) answer {
	c.t.Helper()
	body := fmt.Sprintf(format, args...)
	a := c.try(c.t.Context(), method, body)
	if a.Status != status {
		c.t.Fatalf("%s %.200s: got %+v, want %d", method, body, a, status)
	}
	return a
}

func (c curl) background(ctx context.Context, method, body string) <-chan answer {
	result := make(chan answer, 1)
	go func() { result <- c.try(ctx, method, body) }()
	return result
}

func (c curl) awaitWaiters(name string, n int) {
	c.t.Helper()
	proctest.Await(c.t, fmt.Sprint(n, " waiters"), func() bool {
		locks := c.want(200, "Locks", `{"name": %q}`, name).Locks
		return len(locks) == 1 && locks[0].WaiterCount == n
	})
}

func (a answer) grant() string { return fmt.Sprintf(`{"lease": %q, "token": %q}`, a.Lease, a.Token) }

func TestJSON(t *testing.T) {
	t.Parallel()
	cluster := takttest.Start(t, 3)
	standby := cluster.Addr((cluster.Coordinator() + 1) % 3)
	run := func(name string, test func(*testing.T, curl)) {
		t.Run(name, func(t *testing.T) { test(t, curl{t, standby}) })
	}

	run("mistakes are named", func(t *testing.T, c curl) {
		for body, cause := range map[string]string{
			`{"name": "a", "wiat": "5s"}`:              "wiat",
			`{"name": "a", "wait": "5m"}`:              "string of seconds",
			`{"name": "a", "wait": 5}`:                 "string of seconds",
			`{"name": "a", "wait": "-1s"}`:             "negative",
			`{"name": "a", "ttl": "0s"}`:               "shortest",
			`{"name": "a", "ttl": "9999999999s"}`:      "--max-ttl",
			`{"name": "a", "shared": true, "limit":2}`: "both",
			`{"name": "a"`:                             "JSON",
			`{}`:                                       "empty",
		} {
			if a := c.want(400, "Lock", "%s", body); !strings.Contains(a.Message, cause) {
				t.Errorf("%s: %q does not say %q", body, a.Message, cause)
			}
		}
		if a := c.want(429, "Lock", `{"name": %q}`, strings.Repeat("x", api.MaxMessageBytes)); !strings.Contains(a.Message, "larger") {
			t.Error(a.Message)
		}
		c.want(400, "Unlock", `{"lease": "12", "name": "a"}`)
		c.want(404, "Renew", `{"lease": "nonsense"}`)
		c.want(404, "Forward", `{}`)
		c.want(200, "Lock", "\uFEFF{\"name\": \"saved on Windows\"}\r\n")
	})

	run("a retry acts once", func(t *testing.T, c curl) {
		const request = `{"name": "once", "requestId": "r1"}`
		first, again := c.want(200, "Lock", request), c.want(200, "Lock", request)
		if first.grant() != again.grant() {
			t.Fatalf("%+v and then %+v", first, again)
		}
		c.want(409, "Lock", `{"name": "once", "requestId": "r2", "wait": "0.05s"}`)
		c.want(409, "Lock", `{"name": "once", "requestId": "r1", "shared": true}`)
		c.want(200, "Unlock", "%s", first.grant())
		c.want(200, "Lock", `{"name": "once", "lease": %q}`, first.Lease)
		c.want(200, "Unlock", "%s", first.grant())
		c.want(409, "Lock", `{"name": "once"}`)
		c.want(200, "Close", `{"lease": %q}`, first.Lease)
		c.want(200, "Close", `{"lease": %q}`, first.Lease)
		c.want(404, "Renew", `{"lease": %q}`, first.Lease)
		c.want(200, "Lock", `{"name": "once"}`)
	})

	run("a wait may outlast its TTL, and hanging up cancels it", func(t *testing.T, c curl) {
		c.want(200, "Lock", `{"name": "long", "ttl": "1.5s"}`)
		ctx, hangUp := context.WithCancel(t.Context())
		c.background(ctx, "Lock", `{"name": "long", "ttl": "300s", "wait": "300s"}`)
		c.awaitWaiters("long", 1)
		hangUp()
		sent := time.Now()
		granted := c.want(200, "Lock", `{"name": "long", "ttl": "0.5s", "wait": "60s"}`)
		if validFor, _ := time.ParseDuration(granted.ValidFor); validFor > time.Since(sent)+500*time.Millisecond || validFor < 490*time.Millisecond {
			t.Fatalf("valid for %v after a wait of %v", validFor, time.Since(sent))
		}
	})

	run("upgrade and downgrade", func(t *testing.T, c curl) {
		shared := c.want(200, "Lock", `{"name": "rw", "shared": true, "ttl": "60s"}`)
		exclusive := c.want(200, "Lock", `{"name": "rw", "lease": %q, "upgrade": %q}`, shared.Lease, shared.Token)
		c.want(409, "Lock", `{"name": "rw", "shared": true}`)
		c.want(200, "Downgrade", "%s", exclusive.grant())
		c.want(200, "Unlock", "%s", c.want(200, "Lock", `{"name": "rw", "shared": true}`).grant())
		c.want(409, "Lock", `{"name": "rw"}`)
		c.want(200, "Unlock", "%s", exclusive.grant())
		c.want(200, "Lock", `{"name": "rw"}`)
	})

	run("an evicted lease is not renewed until it unlocks", func(t *testing.T, c curl) {
		held := c.want(200, "Lock", `{"name": "stuck", "ttl": "60s"}`)
		c.want(200, "Evict", `{"name": "stuck"}`)
		c.want(409, "Renew", `{"lease": %q}`, held.Lease)
		c.want(409, "Lock", `{"name": "stuck"}`)
		c.want(200, "Unlock", "%s", held.grant())
		c.want(200, "Renew", `{"lease": %q}`, held.Lease)
	})

	run("an election", func(t *testing.T, c curl) {
		first := c.want(200, "Campaign", `{"name": "e", "value": "first", "ttl": "60s"}`)
		change := c.background(t.Context(), "Leader", fmt.Sprintf(`{"name": "e", "term": %q, "wait": "60s"}`, first.Token))
		c.background(t.Context(), "Campaign", `{"name": "e", "value": "second", "wait": "60s"}`)
		c.awaitWaiters("e", 1)
		c.want(200, "Handover", `{"name": "e", "to": "second"}`)
		if a := c.want(200, "Renew", `{"lease": %q}`, first.Lease); len(a.Resign) != 1 {
			t.Fatalf("%+v", a)
		}
		if a := c.want(200, "Leader", `{"name": "e", "term": %q, "wait": "0.05s"}`, first.Token); a.Leader.Value != "first" {
			t.Fatalf("%+v", a)
		}
		c.want(200, "Unlock", "%s", first.grant())
		if a := <-change; a.Leader.Value != "second" {
			t.Fatalf("%+v", a)
		}
	})

	run("gRPC has the same methods, health and reflection", func(t *testing.T, _ curl) {
		conn, err := session.Dial(standby, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		if reply, err := api.NewTaktClient(conn).Lock(t.Context(), &api.LockRequest{Name: "grpc"}); err != nil || reply.Token == 0 {
			t.Fatal(reply, err)
		}
		health, err := grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
		if health.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING {
			t.Fatal(health, err)
		}
		stream, err := grpc_reflection_v1.NewServerReflectionClient(conn).ServerReflectionInfo(t.Context())
		if err == nil {
			err = stream.Send(&grpc_reflection_v1.ServerReflectionRequest{
				MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: "takt.v1.Takt"},
			})
		}
		if err != nil {
			t.Fatal(err)
		}
		if reply, err := stream.Recv(); len(reply.GetFileDescriptorResponse().GetFileDescriptorProto()) == 0 {
			t.Fatal(reply, err)
		}
	})

	run("a waiter rides out a failover", func(t *testing.T, c curl) {
		held := c.want(200, "Lock", `{"name": "failover", "ttl": "60s"}`)
		waiter := c.background(t.Context(), "Lock", `{"name": "failover", "wait": "60s"}`)
		c.awaitWaiters("failover", 1)
		if i := cluster.Coordinator(); cluster.Addr(i) != standby {
			cluster.Stop(i)
		}
		c.want(200, "Renew", `{"lease": %q}`, held.Lease)
		c.want(409, "Lock", `{"name": "failover"}`)
		c.want(200, "Unlock", "%s", held.grant())
		if a := <-waiter; a.Status != 200 || a.Token <= held.Token {
			t.Fatalf("%+v", a)
		}
	})
}
