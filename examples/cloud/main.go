// Cloud shows a stale read on three real takt servers, detects it with vector
// clocks, and cures it in two ways.
//
// Two applications share a document, and each reads from its own standby. One saves,
// and tells the other over HTTP to refresh. That request races with replication,
// and usually wins.
//
//	go run ./examples/cloud -html cloud.html
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strings"

	"github.com/takt/takt/server"
	"github.com/takt/takt/trace/draw"
)

func main() {
	rounds := flag.Int("rounds", 10, "how many times to save and refresh")
	page := flag.String("html", "", "draw the runs in this `file`")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	err := withCluster(ctx, func(standbys [2]string) error {
		diagrams, err := compare(ctx, os.Stdout, standbys, *rounds)
		if err != nil || *page == "" {
			return err
		}
		var html bytes.Buffer
		if err := draw.Page(&html, diagrams...); err != nil {
			return err
		}
		return os.WriteFile(*page, html.Bytes(), 0o666)
	})
	if err != nil {
		log.Fatal(err)
	}
}

func compare(ctx context.Context, out io.Writer, standbys [2]string, rounds int) (diagrams []*draw.Diagram, err error) {
	for _, c := range cures {
		x, err := play(ctx, standbys, c, rounds)
		if err != nil {
			return nil, err
		}
		stale := detect(x)
		summary := fmt.Sprintf("%d of %d reads were stale", len(stale), rounds)
		fmt.Fprintf(out, "%s: %s\n", c.name, summary)
		if len(stale) > 0 {
			fmt.Fprintf(out, "  %s\n", stale[0].Text)
		}
		diagrams = append(diagrams, &draw.Diagram{Title: c.name, Caption: summary, Execution: x, Findings: stale})
	}
	return diagrams, nil
}

// withCluster runs three servers on loopback for as long as f does.
func withCluster(ctx context.Context, f func(standbys [2]string) error) (err error) {
	dir, err := os.MkdirTemp("", "takt-cloud")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	names := []string{"a", "b", "c"}
	cluster, err := choosePeerAddresses(names)
	if err != nil {
		return err
	}
	var servers []*server.Server
	for _, name := range names {
		s, err := server.Start(ctx, server.Config{
			Name: name, Cluster: cluster, Listen: "127.0.0.1:0", DataDir: filepath.Join(dir, name), Logger: slog.New(slog.DiscardHandler),
		})
		if err != nil {
			return err
		}
		defer s.Close()
		servers = append(servers, s)
	}
	var standbys []string
	for _, s := range servers {
		if err := s.Ready(ctx); err != nil {
			return err
		}
		if !s.Coordinating() {
			standbys = append(standbys, s.Addr())
		}
	}
	if len(standbys) < 2 {
		return errors.New("the coordinator changed during the start; run it again")
	}
	return f([2]string(standbys))
}

func choosePeerAddresses(names []string) (string, error) {
	var peers []string
	for _, name := range names {
		free, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return "", err
		}
		defer free.Close()
		peers = append(peers, name+"="+free.Addr().String())
	}
	return strings.Join(peers, ","), nil
}
