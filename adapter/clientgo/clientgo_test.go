package taktclientgo

import (
	"context"
	"crypto/rand"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/takt/takt"
	"github.com/takt/takt/internal/servetest"
)

func TestMain(m *testing.M) { servetest.Main(m, "../..") }

type candidate struct {
	client *takt.Client
	stop   context.CancelFunc
	term   context.Context // ends when it stops leading
}

// elect runs three real electors, and yields each as it starts to lead.
func elect(t *testing.T, lease time.Duration) <-chan *candidate {
	key, leaders := rand.Text(), make(chan *candidate, 3)
	var last atomic.Pointer[candidate]
	for _, identity := range []string{"a", "b", "c"} {
		ctx, stop := context.WithCancel(t.Context())
		c := &candidate{client: servetest.Connect(t), stop: stop}
		go leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
			Lock: NewLock(c.client, key, identity), LeaseDuration: lease, RenewDeadline: lease / 3, RetryPeriod: 50 * time.Millisecond, ReleaseOnCancel: true,
			Callbacks: leaderelection.LeaderCallbacks{
				OnStoppedLeading: func() {},
				OnStartedLeading: func(term context.Context) {
					c.term = term
					if before := last.Swap(c); before != nil && before.term.Err() == nil {
						t.Error("two lead at once")
					}
					leaders <- c
				},
			},
		})
	}
	return leaders
}

func next(t *testing.T, leaders <-chan *candidate) *candidate {
	t.Helper()
	servetest.Await(t, "there is a leader", func() bool { return len(leaders) > 0 })
	return <-leaders
}

func TestALeaderThatStopsHandsOverAtOnce(t *testing.T) {
	leaders := elect(t, time.Hour)
	for range 3 {
		leader := next(t, leaders)
		time.Sleep(200 * time.Millisecond) // the others try, and it renews
		leader.stop()
	}
}

func TestALeaderThatIsCutOffIsReplacedAfterItsLease(t *testing.T) {
	leaders := elect(t, 3*time.Second)
	_ = next(t, leaders).client.Close()
	next(t, leaders)
}

func TestAnUpdateFailsIfAnyoneHasWrittenSince(t *testing.T) {
	ctx, key, c := t.Context(), rand.Text(), servetest.Connect(t)
	a, b := NewLock(c, key, "a"), NewLock(c, key, "b")
	record := resourcelock.LeaderElectionRecord{HolderIdentity: "a"}
	if _, _, err := a.Get(ctx); !apierrors.IsNotFound(err) {
		t.Errorf("Get gave %v", err)
	}
	if a.Update(ctx, record) == nil || a.Create(ctx, record) != nil {
		t.Fatal("the first write must be a Create")
	}
	if err := b.Create(ctx, record); !apierrors.IsAlreadyExists(err) {
		t.Errorf("a second Create gave %v", err)
	}
	if got, _, err := b.Get(ctx); err != nil || *got != record {
		t.Fatalf("got %v, %v", got, err)
	}
	if err := a.Update(ctx, record); err != nil { // a renewal within the same second
		t.Fatal(err)
	}
	if err := b.Update(ctx, record); !apierrors.IsConflict(err) {
		t.Errorf("a stale Update gave %v", err)
	}
}

func TestAKeyInOtherUseIsLeftAlone(t *testing.T) {
	c := servetest.Connect(t)
	for _, value := range []string{"100", `{"balance": 100}`} {
		if err := c.Txn(t.Context(), func(tx *takt.Tx) error { tx.Put("account", []byte(value)); return nil }); err != nil {
			t.Fatal(err)
		}
		if _, _, err := NewLock(c, "account", "a").Get(t.Context()); err == nil || !strings.Contains(err.Error(), "another key") {
			t.Errorf("%s: got %v", value, err)
		}
	}
}
