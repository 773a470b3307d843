package taktclientgo_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"k8s.io/client-go/tools/leaderelection"

	"github.com/takt/takt"
	taktclientgo "github.com/takt/takt/adapter/clientgo"
)

func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	c, err := takt.Connect(ctx, os.Getenv("TAKT_SERVER"))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
		Lock:            taktclientgo.NewLock(c, "elections/controller", "pod-1"),
		LeaseDuration:   15 * time.Second,
		RenewDeadline:   10 * time.Second,
		RetryPeriod:     2 * time.Second,
		ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) { fmt.Println("leading"); stop() },
			OnStoppedLeading: func() { fmt.Println("stopped") },
		},
	})
	// Output:
	// leading
	// stopped
}
