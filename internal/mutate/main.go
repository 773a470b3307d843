// Mutate checks that tests fail when the rules that they guard are taken out.
//
//	go run ./internal/mutate [-run REGEXP] [-v] [packages]
//
// It applies each mutation in a package's testdata/mutations.txt through
// go test -overlay, so the source on disk never changes. CONTRIBUTING.md
// describes the file.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"time"
)

func main() {
	log.SetFlags(0)
	var r runner
	pattern := flag.String("run", "", "try only the mutations whose rule or test matches this `regexp`")
	flag.BoolVar(&r.verbose, "v", false, "show how each test failed")
	flag.BoolVar(&r.dry, "n", false, "only check that the patches apply")
	flag.IntVar(&r.parallel, "p", runtime.GOMAXPROCS(0), "how many mutants to test at once")
	flag.DurationVar(&r.timeout, "timeout", 2*time.Minute, "how long a test may take to fail")
	shares := flag.Uint("shares", 1, "deal the mutations into this many shares, and try only one")
	share := flag.Uint("share", 0, "which share to try, modulo their number")
	flag.Parse()
	packages := flag.Args()
	if len(packages) == 0 {
		packages = []string{"./..."}
	}
	filter, err := regexp.Compile(*pattern)
	if err != nil {
		log.Fatalf("-run: %v", err)
	}
	mutations, err := find(packages, filter)
	if err != nil {
		log.Fatal(err)
	}
	var chosen []mutation
	for i := *share % max(*shares, 1); i < uint(len(mutations)); i += max(*shares, 1) {
		chosen = append(chosen, mutations[i])
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	failed := r.run(ctx, os.Stdout, chosen)
	stop()
	if failed > 0 {
		os.Exit(1)
	}
}

// find reads the mutations of some packages.
func find(packages []string, filter *regexp.Regexp) ([]mutation, error) {
	list := exec.Command("go", append([]string{"list", "-find", "-f", "{{.Dir}}"}, packages...)...)
	list.Stderr = os.Stderr
	dirs, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}
	var found []mutation
	for dir := range strings.Lines(string(dirs)) {
		path := filepath.Join(strings.TrimSpace(dir), "testdata", "mutations.txt")
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		mutations, err := parse(path, string(text))
		if err != nil {
			return nil, err
		}
		for _, m := range mutations {
			if filter.MatchString(m.rule) || filter.MatchString(m.test) {
				found = append(found, m)
			}
		}
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("no mutation in %s matches %q", strings.Join(packages, " "), filter)
	}
	return found, nil
}

type runner struct {
	verbose, dry bool
	parallel     int
	timeout      time.Duration
}

// run tries the mutations, and returns how many were not caught.
func (r runner) run(ctx context.Context, out io.Writer, mutations []mutation) (failed int) {
	var (
		mu    sync.Mutex
		wg    sync.WaitGroup
		slots = make(chan struct{}, max(1, r.parallel))
	)
	for _, m := range mutations {
		slots <- struct{}{}
		wg.Go(func() {
			defer func() { <-slots }()
			start := time.Now()
			output, err := r.try(ctx, m)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				failed++
				fmt.Fprintf(out, "FAIL  %s: %s: %v\n", m.position, m.rule, err)
			} else {
				fmt.Fprintf(out, "ok    %5.1fs  %s: %s\n", time.Since(start).Seconds(), m.test, m.rule)
			}
			if err != nil || r.verbose {
				fmt.Fprint(out, output)
			}
		})
	}
	wg.Wait()
	fmt.Fprintf(out, "mutations: %d passed, %d failed\n", len(mutations)-failed, failed)
	return failed
}
