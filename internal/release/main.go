// Command release builds takt's archives for Linux, macOS and Windows, and their checksums:
//
//	go run ./internal/release [-o DIR] [-only OS/ARCH] VERSION
package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

var targets = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64"}

func main() {
	log.SetFlags(0)
	out := flag.String("o", "dist", "the `folder` for the archives")
	only := flag.String("only", "", "build only this `OS/ARCH`")
	if flag.Parse(); flag.NArg() != 1 {
		log.Fatal("usage, from the repository's root: go run ./internal/release [-o DIR] [-only OS/ARCH] VERSION")
	}
	if *only != "" {
		targets = []string{*only}
	}
	if err := release(*out, flag.Arg(0)); err != nil {
		log.Fatal(err)
	}
}

func release(out, version string) error {
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	var sums []byte
	for _, target := range targets {
		name, archive, err := build(target, version)
		if err == nil {
			err = os.WriteFile(filepath.Join(out, name), archive, 0o644)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive), name)
		fmt.Println(filepath.Join(out, name))
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums, 0o644)
}

func build(target, version string) (name string, archive []byte, _ error) {
	stage, err := os.MkdirTemp("", "takt-release")
	if err != nil {
		return "", nil, err
	}
	defer os.RemoveAll(stage)
	system, arch, _ := strings.Cut(target, "/")
	name = fmt.Sprintf("takt_%s_%s_%s", version, system, arch)
	folder := filepath.Join(stage, name)

	compile := exec.Command("go", "build", "-trimpath", "-ldflags", "-s -w -X github.com/takt/takt/internal/cli.release="+version, "-o", folder+"/", "./cmd/takt")
	compile.Env, compile.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch), os.Stderr
	if err := compile.Run(); err != nil {
		return "", nil, err
	}
	for _, file := range []string{"LICENSE", "README.md", "CHANGELOG.md", "deploy/takt.service"} {
		text, err := os.ReadFile(file)
		if err == nil {
			err = os.WriteFile(filepath.Join(folder, filepath.Base(file)), text, 0o644)
		}
		if err != nil {
			return "", nil, err
		}
	}

	var packed bytes.Buffer
	if system == "windows" {
		w := zip.NewWriter(&packed)
		err = errors.Join(w.AddFS(os.DirFS(stage)), w.Close())
		return name + ".zip", packed.Bytes(), err
	}
	compressed := gzip.NewWriter(&packed)
	w := tar.NewWriter(compressed)
	err = errors.Join(w.AddFS(os.DirFS(stage)), w.Close(), compressed.Close())
	return name + ".tar.gz", packed.Bytes(), err
}
