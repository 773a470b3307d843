package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/takt/takt/internal/auth"
)

func init() { register(newCertCommand, newTokenCommand) }

// rights are the flags that say what an identity may do.
type rights struct {
	role     string
	prefixes []string
}

func (r *rights) addFlags(cmd *cobra.Command, role auth.Role) {
	cmd.Flags().StringVar(&r.role, "role", role.String(), "read-only, client or admin")
	cmd.Flags().StringArrayVar(&r.prefixes, "prefix", nil, "allow only names that start with this `text`; may be repeated")
}

func (r *rights) identity(name string) (auth.Identity, error) {
	role, err := auth.ParseRole(r.role)
	switch {
	case err != nil:
		return auth.Identity{}, usagef("%w", err)
	case slices.Contains(r.prefixes, ""):
		return auth.Identity{}, usagef("--prefix is empty; to allow all names, leave it out")
	}
	return auth.Identity{Name: name, Role: role, Prefixes: r.prefixes}, nil
}

func newCertCommand() *cobra.Command {
	var i issuer
	var r rights
	cmd := &cobra.Command{
		Use:     "cert NAME",
		GroupID: serviceCommands,
		Short:   "Make a TLS folder for one more identity",
		Long: `Issue a certificate from the authority that 'takt init' made, and print its folder.
The servers accept it at once. One identity cannot touch the leases of another.`,
		Example: `  takt cert builds --prefix builds/
  takt cert dashboard --role read-only`,
		Args: cobra.ExactArgs(1),
	}
	i.addFlags(cmd)
	r.addFlags(cmd, auth.Client)
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name := args[0]
		if !matches(plainName, name) {
			return usagef("%q will not do as a name: %s", name, plainNameRule)
		}
		if lower := strings.ToLower(name); lower == authorityFolder || lower == auth.ServerName || strings.HasPrefix(lower, serverFolderPrefix) {
			return usagef("the name %q is kept for the cluster itself", name)
		}
		id, err := r.identity(name)
		if err := cmp.Or(err, i.needAuthority()); err != nil {
			return err
		}
		if err := i.issue(name, id, nil); err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd, map[string]string{"folder": i.path(name)})
		}
		fmt.Fprintln(cmd.OutOrStdout(), i.path(name))
		return nil
	}
	return cmd
}

func newTokenCommand() *cobra.Command {
	var r rights
	valid := 24 * time.Hour
	cmd := &cobra.Command{
		Use:     "token [NAME]",
		GroupID: serviceCommands,
		Short:   "Print a bearer token for curl or a browser",
		Long: `Sign a token with the certificate in the --tls folder. It has at most that certificate's
rights, and its name unless an admin gives another. No server is asked.

Send it as "Authorization: Bearer TOKEN", or give it to the web page when it asks.`,
		Example: `  takt token --tls takt-tls/client
  takt token --tls takt-tls/admin metrics --role read-only --valid 8760h`,
		Args: cobra.MaximumNArgs(1),
	}
	r.addFlags(cmd, auth.Client)
	durationFlag(cmd.Flags(), &valid, "valid", "", "how long the token lasts")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		folder, err := openTLS(cmd)
		switch {
		case err != nil:
			return err
		case folder == nil:
			return usagef("a certificate has to sign the token: give --tls DIR, or set TAKT_TLS")
		case valid == 0:
			return usagef("--valid needs a time, such as 24h")
		}
		signer := folder.Identity()
		holder, err := r.identity(cmp.Or(append(args, signer.Name)...))
		if err != nil {
			return err
		}
		if !cmd.Flags().Changed("role") {
			holder.Role = min(holder.Role, signer.Role)
		}
		if len(holder.Prefixes) == 0 {
			holder.Prefixes = signer.Prefixes
		}
		expires := slices.MinFunc([]time.Time{time.Now().Add(valid).UTC(), folder.Certificate().NotAfter}, time.Time.Compare)
		token, err := folder.Token(holder, expires)
		if err != nil {
			return exitWith(exitDenied, err)
		}
		if *asJSON {
			return printJSON(cmd, map[string]string{"token": token, "expires": expires.Format(time.RFC3339)})
		}
		fmt.Fprintln(cmd.OutOrStdout(), token)
		return nil
	}
	return cmd
}
