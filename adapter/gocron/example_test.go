package taktgocron_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/go-co-op/gocron/v2"

	"github.com/takt/takt"
	taktgocron "github.com/takt/takt/adapter/gocron"
)

func ExampleNewLocker() {
	c, err := takt.Connect(context.Background(), os.Getenv("TAKT_SERVER"))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	locker, err := taktgocron.NewLocker(c, "billing", time.Hour)
	if err != nil {
		log.Fatal(err)
	}
	s, err := gocron.NewScheduler(gocron.WithDistributedLocker(locker))
	if err != nil {
		log.Fatal(err)
	}
	defer s.Shutdown()

	ran := make(chan string)
	_, err = s.NewJob(gocron.DurationJob(time.Hour), gocron.NewTask(func() { ran <- "invoices sent" }),
		gocron.WithName("invoices"), gocron.WithStartAt(gocron.WithStartImmediately()))
	if err != nil {
		log.Fatal(err)
	}
	s.Start()
	fmt.Println(<-ran)
	// Output: invoices sent
}

func ExampleNewElector() {
	c, err := takt.Connect(context.Background(), os.Getenv("TAKT_SERVER"))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	s, err := gocron.NewScheduler(gocron.WithDistributedElector(taktgocron.NewElector(c, "billing")))
	if err != nil {
		log.Fatal(err)
	}
	defer s.Shutdown()

	ran := make(chan string)
	_, err = s.NewJob(gocron.DurationJob(time.Hour), gocron.NewTask(func() { ran <- "this replica leads" }),
		gocron.WithStartAt(gocron.WithStartImmediately()))
	if err != nil {
		log.Fatal(err)
	}
	s.Start()
	fmt.Println(<-ran)
	// Output: this replica leads
}
