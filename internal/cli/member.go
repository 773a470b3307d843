package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/takt/takt/api"
)

func init() { register(newMember) }

func newMember() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "member",
		GroupID: serviceCommands,
		Short:   "List, add and remove servers",
		Long:    "Change a cluster's servers while it serves. To replace a dead one, remove it first.",
		Example: "  takt member list\n  takt member remove c\n  takt member add d=10.0.0.4:7412",
	}
	cmd.AddCommand(
		memberCommand(&cobra.Command{Use: "list", Short: "List the servers", Example: "  takt member list --json", Args: cobra.NoArgs}, listMembers),
		memberCommand(&cobra.Command{
			Use: "add NAME=HOST:PORT", Short: "Make room for a new server, and print the command that starts it",
			Long:    "Make room for a new server at a peer address, and print the command that starts it. It gets its vote once it has caught up.",
			Example: "  takt member add b=10.0.0.2:7412", Args: cobra.ExactArgs(1),
		}, addMember),
		memberCommand(&cobra.Command{
			Use: "remove NAME", Short: "Take a server out, by its name or its peer address",
			Example: "  takt member remove c", Args: cobra.ExactArgs(1),
		}, removeMember),
	)
	return cmd
}

type memberJSON struct {
	Name        string `json:"name"`
	Address     string `json:"address"`
	PeerAddress string `json:"peer_address"`
	Voting      bool   `json:"voting"`
}

// A memberAction returns the members afterwards, and what to print in place of them, if anything.
type memberAction func(ctx context.Context, service api.TaktClient, arg string) (*api.MembersReply, string, error)

func memberCommand(cmd *cobra.Command, action memberAction) *cobra.Command {
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return administer(cmd, strings.Join(args, ""), func(service api.TaktClient) error {
			reply, text, err := action(cmd.Context(), service, strings.Join(args, ""))
			switch {
			case err != nil:
				return err
			case *asJSON:
				var members []memberJSON
				for _, m := range reply.Members {
					members = append(members, memberJSON{m.Name, m.Address, m.PeerAddress, m.Voting})
				}
				return printJSON(cmd, members)
			case text != "":
				_, err = fmt.Fprintln(cmd.OutOrStdout(), text)
				return err
			}
			return printMembers(cmd, reply.Members)
		})
	}
	return cmd
}

func printMembers(cmd *cobra.Command, members []*api.Member) error {
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tADDRESS\tPEER ADDRESS\tSTATE")
	for _, m := range members {
		state := "voting"
		if m.Address == "" {
			state = "not started"
		} else if !m.Voting {
			state = "catching up"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", printable(cmp.Or(m.Name, "-")), cmp.Or(m.Address, "-"), cmp.Or(m.PeerAddress, "-"), state)
	}
	return table.Flush()
}

func listMembers(ctx context.Context, service api.TaktClient, _ string) (*api.MembersReply, string, error) {
	reply, err := service.Members(ctx, &api.MembersRequest{})
	return reply, "", err
}

func removeMember(ctx context.Context, service api.TaktClient, member string) (*api.MembersReply, string, error) {
	reply, err := service.RemoveMember(ctx, &api.RemoveMemberRequest{Member: member})
	return reply, "", err
}

func addMember(ctx context.Context, service api.TaktClient, entry string) (*api.MembersReply, string, error) {
	name, peer, _ := strings.Cut(entry, "=")
	if name == "" || peer == "" {
		return nil, "", usagef("%q is not NAME=HOST:PORT, as in b=10.0.0.2:7412", entry)
	}
	reply, err := service.Members(ctx, &api.MembersRequest{})
	if slices.ContainsFunc(reply.GetMembers(), func(m *api.Member) bool { return m.Name == name }) {
		err = fmt.Errorf("there is already a server %q; to replace it, run `takt member remove %s` first", name, name)
	}
	if err == nil {
		reply, err = service.AddMember(ctx, &api.AddMemberRequest{PeerAddress: peer})
	}
	var cluster []string
	for _, m := range reply.GetMembers() {
		if m.Name != "" {
			cluster = append(cluster, m.Name+"="+m.PeerAddress)
		}
	}
	return reply, fmt.Sprintf("# Start it on an empty data folder, with its own --listen and --tls if it needs them:\ntakt serve --join --name %s --cluster %s",
		name, strings.Join(append(cluster, entry), ",")), err
}
