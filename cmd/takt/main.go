// Takt keeps processes on many machines in step. Run `takt help` for its commands.
package main

import (
	"os"

	_ "github.com/takt/takt/cmd/takt/internal/headstart"
	_ "github.com/takt/takt/cmd/takt/internal/nometrics"
	"github.com/takt/takt/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }
