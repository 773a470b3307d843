package taktcertmagic_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/caddyserver/certmagic"

	"github.com/takt/takt"
	taktcertmagic "github.com/takt/takt/adapter/certmagic"
)

func Example() {
	ctx := context.Background()
	c, err := takt.Connect(ctx, os.Getenv("TAKT_SERVER"))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	shared, err := os.MkdirTemp("", "certificates") // in earnest, a folder that every server mounts
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(shared)

	certmagic.Default.Storage = taktcertmagic.NewStorage(c, "certificates", &certmagic.FileStorage{Path: shared})

	// certmagic now takes a takt lock to obtain or renew a certificate, and to clean up.
	fmt.Println(certmagic.CleanStorage(ctx, certmagic.Default.Storage, certmagic.CleanStorageOptions{}))
	// Output: <nil>
}
