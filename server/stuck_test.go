package server

import (
	"testing"
	"time"
)

func TestAServerStopsThoughAWorkerIsStuck(t *testing.T) {
	t.Parallel()
	s, err := Start(t.Context(), Config{Listen: "127.0.0.1:0", DataDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	if err := s.Ready(t.Context()); err != nil {
		t.Fatal(err)
	}
	s.workers.Go(func() { <-t.Context().Done() })
	go s.Close()
	select {
	case <-s.Done():
	case <-time.After(time.Minute):
		t.Fatal("the server has not stopped")
	}
}
