package cli

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/takt/takt"
	"github.com/takt/takt/group"
)

func init() { register(newGroupCommand) }

func newGroupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "group",
		GroupID: groupCommands,
		Short:   "Send ordered messages among processes, and see who is in a group",
		Example: "  takt group pipe chat\n  takt group members chat",
	}
	cmd.AddCommand(newPipeCommand(), newMembersCommand())
	return cmd
}

func newMembersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "members NAME",
		Short:   "List the members of a group that has its views from the service, oldest first",
		Example: "  takt group members chat",
		Args:    cobra.ExactArgs(1),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := connect(cmd)
		if err != nil {
			return err
		}
		defer c.Close()
		members, err := group.Members(cmd.Context(), c, args[0])
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd, map[string][]group.Member{"members": append([]group.Member{}, members...)})
		}
		for _, m := range members {
			fmt.Fprintln(cmd.OutOrStdout(), printable(m.Addr))
		}
		return nil
	}
	return cmd
}

type pipeCommand struct {
	cmd         *cobra.Command
	order       string
	wait, count int
	ttl         time.Duration
	asJSON      *bool
}

func newPipeCommand() *cobra.Command {
	c := &pipeCommand{}
	c.cmd = &cobra.Command{
		Use:   "pipe NAME",
		Short: "Multicast each line of standard input, and print each line delivered",
		Long: `Join the group, send each line of standard input to every member, and print the lines of
all members, this one included, until stopped. In total order, all print the same.

The service says who the members are, unless --peers lists them. The exit code is 75 if the
group went on without this member.`,
		Example: `  tail -f app.log | takt group pipe logs
  takt group pipe jobs --wait 3 < jobs.txt
  takt group pipe chat --listen 127.0.0.1:7501 --peers 127.0.0.1:7501,127.0.0.1:7502`,
		Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return c.main(args[0]) },
	}
	flags := c.cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&c.order, "order", string(group.Total), "the `order` of delivery: fifo, causal or total")
	flags.IntVar(&c.wait, "wait", 1, "send nothing until `N` members are in")
	flags.IntVar(&c.count, "count", 0, "leave after printing `N` lines")
	durationFlag(flags, &c.ttl, "ttl", "", "how long the others wait if this host dies (default 10s, or 3s with --peers)")
	addLinkFlags(c.cmd)
	c.asJSON = jsonFlag(c.cmd)
	return c.cmd
}

var errEnoughLines = errors.New("--count has been reached")

func (c *pipeCommand) main(name string) error {
	if c.wait < 0 || c.count < 0 {
		return usagef("--wait and --count cannot be negative")
	}
	running, stop := signal.NotifyContext(c.cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(running, stop) // a second signal kills
	c.cmd.SetContext(running)

	err := c.run(running, name)
	if running.Err() != nil || errors.Is(err, errEnoughLines) {
		return nil
	}
	return err
}

func (c *pipeCommand) run(ctx context.Context, name string) (err error) {
	config := group.Config{Name: name, Order: group.Order(strings.ToLower(c.order))}
	if hasPeers(c.cmd) {
		config.TTL = c.ttl
	} else {
		var options []takt.Option
		if c.ttl > 0 {
			options = append(options, takt.TTL(c.ttl))
		}
		if config.Client, err = connect(c.cmd, options...); err != nil {
			return err
		}
		defer config.Client.Close()
	}
	g, err := joinGroup(c.cmd, config)
	if err != nil {
		return err
	}
	defer g.Close()

	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	go func() {
		if err := c.send(ctx, g); err != nil {
			end(err)
		}
	}()
	delivered := make(chan group.Message, 256)
	go func() {
		defer close(delivered)
		end(c.receive(ctx, g, delivered))
	}()
	if err := c.print(delivered); err != nil {
		return err
	}
	return context.Cause(ctx)
}

func (c *pipeCommand) send(ctx context.Context, g *group.Group) error {
	if isTerminal(c.cmd.ErrOrStderr()) {
		defer time.AfterFunc(time.Second, func() {
			if len(g.Members()) < max(c.wait, 1) {
				fmt.Fprintf(c.cmd.ErrOrStderr(), "takt: waiting for more members%s\n", peerSource{Group: g}.describeLinks())
			}
		}).Stop()
	}
	if err := g.Wait(ctx, c.wait); err != nil {
		return err
	}
	lines := bufio.NewScanner(c.cmd.InOrStdin())
	lines.Buffer(nil, group.MaxMessage+1)
	n := 1
	for ; lines.Scan(); n++ {
		line := lines.Bytes()
		if n == 1 {
			line = bytes.TrimPrefix(line, []byte("\ufeff"))
		}
		if err := g.Multicast(ctx, line); err != nil {
			return err
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return exitWith(exitInput, fmt.Errorf("line %d of standard input is over %d MiB, the limit of a message", n, group.MaxMessage>>20))
	case err != nil:
		return exitWith(exitInput, err)
	}
	return nil
}

func (c *pipeCommand) receive(ctx context.Context, g *group.Group, delivered chan<- group.Message) error {
	n := 0
	for m, err := range g.Messages(ctx) {
		if err != nil {
			return err
		}
		select {
		case delivered <- m:
		case <-ctx.Done():
		}
		if n++; n == c.count {
			break
		}
	}
	return errEnoughLines
}

// print writes out whenever it has caught up.
func (c *pipeCommand) print(delivered <-chan group.Message) error {
	type line struct {
		From group.Member `json:"from"`
		Data string       `json:"data"`
	}
	out := bufio.NewWriterSize(c.cmd.OutOrStdout(), 64<<10) // Flush returns the errors of all writes
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	for m := range delivered {
		if *c.asJSON {
			_ = encoder.Encode(line{m.From, string(m.Data)})
		} else {
			_, _ = out.Write(append(m.Data, '\n'))
		}
		if len(delivered) == 0 {
			if err := out.Flush(); err != nil {
				return err
			}
		}
	}
	return out.Flush()
}
