package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/takt/takt/internal/auth"
)

func init() { register(newInitCommand) }

// An issuer keeps an authority, and beside it a TLS folder for each server and identity.
type issuer struct {
	dir  string
	days int
}

const (
	authorityFolder    = "authority"
	serverFolderPrefix = "server-"
)

func (i *issuer) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&i.dir, "dir", "takt-tls", "the `folder` that holds the authority and what it issues")
	cmd.Flags().IntVar(&i.days, "days", 5*365, "the new certificates last `N` days")
}

func (i *issuer) path(folder string) string { return filepath.Join(i.dir, folder) }

func (i *issuer) has(folder, file string) bool {
	_, err := os.Stat(filepath.Join(i.dir, folder, file))
	return !errors.Is(err, fs.ErrNotExist)
}

func (i *issuer) needAuthority() error {
	if !i.has(authorityFolder, auth.AuthorityFile) {
		return usagef("%s has no authority: run this where 'takt init' was run, or give --dir", i.dir)
	}
	return nil
}

func (i *issuer) issue(folder string, id auth.Identity, hosts []string) error {
	if i.days < 1 || i.days > 20*365 {
		return usagef("--days is %d; it must be from 1 to %d", i.days, 20*365)
	}
	if i.has(folder, auth.CertificateFile) { // a new authority would cut it off from its cluster
		if err := i.needAuthority(); err != nil {
			return err
		}
	}
	authority, err := auth.OpenAuthority(i.path(authorityFolder))
	if err != nil {
		return err
	}
	return authority.Issue(i.path(folder), id, hosts, time.Now().AddDate(0, 0, i.days))
}

func newInitCommand() *cobra.Command {
	var i issuer
	cmd := &cobra.Command{
		Use:     "init [[NAME=]HOST[:PEERPORT]...]",
		GroupID: serviceCommands,
		Short:   "Make the certificates for a cluster, and print each host's command",
		Long: `Make a certificate authority, and a TLS folder for each server, for a client and for an
admin. With no HOST, the one server is this machine.

Run again, it keeps the authority and all keys, so it can add a server or change an address.`,
		Example: `  takt init 10.0.0.1 10.0.0.2 10.0.0.3
  takt init a=one.example b=two.example c=three.example --alias takt.example
  takt init --renew`,
	}
	i.addFlags(cmd)
	aliases := cmd.Flags().StringSlice("alias", nil, "another `host` name of every server, such as a load balancer's")
	renew := cmd.Flags().Bool("renew", false, "issue every certificate in the folder again, with a new end date")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *renew {
			if len(args)+len(*aliases) > 0 {
				return usagef("--renew keeps the hosts as they are; to change them, leave it out")
			}
			return i.renew(cmd, *asJSON)
		}
		plan, err := planCluster(args, *aliases)
		if err != nil {
			return err
		}
		if err := i.carryOut(&plan); err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd, plan)
		}
		plan.print(cmd.OutOrStdout())
		return nil
	}
	return cmd
}

type clusterPlan struct {
	Servers   []serverPlan `json:"servers"`
	Addresses string       `json:"server"` // for --server
	Client    string       `json:"client"`
	Admin     string       `json:"admin"`
	Authority string       `json:"authority"`
}

type serverPlan struct {
	Name    string   `json:"name"`
	Hosts   []string `json:"hosts"`
	Folder  string   `json:"folder"`
	Command []string `json:"command"`

	address, peer string
}

// These are compiled where they are used, since every command would pay for it here.
const (
	plainName = `^[A-Za-z0-9][A-Za-z0-9._@-]{0,63}$`
	hostName  = `^(\*\.)?[A-Za-z0-9_][A-Za-z0-9._-]*$`
	plainWord = `^[\w./:=,@+-]+$`
)

func matches(pattern, text string) bool { return regexp.MustCompile(pattern).MatchString(text) }

const plainNameRule = "use up to 64 letters, digits and . _ @ -, starting with a letter or digit"

func planCluster(args, aliases []string) (plan clusterPlan, err error) {
	entries := strings.Fields(strings.ReplaceAll(strings.Join(args, " "), ",", " "))
	if len(entries) == 0 {
		host, err := os.Hostname()
		if err != nil {
			return plan, err
		}
		entries = []string{host}
	}
	var addresses []string
	sharing := map[string]int{} // servers on one host, as in a trial, need different ports
	for n, entry := range entries {
		name, where, named := strings.Cut(entry, "=")
		if !named {
			name, where = strconv.FormatInt(int64(10+n), 36), entry // a, b, c
		}
		host, peerPort, err := net.SplitHostPort(where)
		if err != nil {
			host = strings.Trim(where, "[]")
		}
		port := defaultPort + 10*sharing[host]
		sharing[host]++
		peerPort = cmp.Or(peerPort, strconv.Itoa(port+1))
		s := serverPlan{
			Name: name, Hosts: slices.Concat([]string{host}, aliases, []string{"localhost", "127.0.0.1", "::1"}),
			address: net.JoinHostPort(host, strconv.Itoa(port)), peer: net.JoinHostPort(host, peerPort),
		}
		if err := s.check(peerPort, plan.Servers); err != nil {
			return plan, usagef("%q: %w", entry, err)
		}
		plan.Servers, addresses = append(plan.Servers, s), append(addresses, s.address)
	}
	plan.Addresses = strings.Join(addresses, ",")
	return plan, nil
}

const defaultPort = 7411

func (s serverPlan) check(peerPort string, others []serverPlan) error {
	for _, host := range s.Hosts {
		if ip := net.ParseIP(host); ip.IsUnspecified() || ip == nil && !matches(hostName, host) {
			return fmt.Errorf("%q is not a host name or an IP address that clients can reach", host)
		}
	}
	port, err := strconv.ParseUint(peerPort, 10, 16)
	switch {
	case err != nil || port == 0:
		return fmt.Errorf("%q is not a port", peerPort)
	case s.peer == s.address:
		return errors.New("that port is for clients; give the one on which the servers talk to each other, or none")
	case !matches(plainName, s.Name):
		return fmt.Errorf("%q will not do as a server's name: %s", s.Name, plainNameRule)
	case slices.ContainsFunc(others, func(o serverPlan) bool { return o.Name == s.Name || o.peer == s.peer }):
		return errors.New("another server has the same name or address")
	}
	return nil
}

// carryOut issues the certificates, and completes the plan with where they are.
func (i *issuer) carryOut(plan *clusterPlan) error {
	var cluster []string
	for _, s := range plan.Servers {
		cluster = append(cluster, s.Name+"="+s.peer)
	}
	for n := range plan.Servers {
		s := &plan.Servers[n]
		if err := i.issue(serverFolderPrefix+s.Name, auth.Identity{Name: auth.ServerName, Role: auth.Server}, s.Hosts); err != nil {
			return err
		}
		s.Folder = i.path(serverFolderPrefix + s.Name)
		s.Command = []string{"takt", "serve", "--tls", s.Folder, "--listen", s.address}
		if host, port, _ := net.SplitHostPort(s.address); net.ParseIP(host) == nil && host != "localhost" {
			// On the host itself, its name often resolves to loopback.
			s.Command = []string{"takt", "serve", "--tls", s.Folder, "--listen", ":" + port, "--advertise", s.address}
		}
		if len(cluster) > 1 {
			s.Command = append(s.Command, "--name", s.Name, "--cluster", strings.Join(cluster, ","))
		}
	}
	for _, role := range []auth.Role{auth.Client, auth.Admin} {
		if name := role.String(); !i.has(name, auth.CertificateFile) { // its rights may have been narrowed since
			if err := i.issue(name, auth.Identity{Name: name, Role: role}, nil); err != nil {
				return err
			}
		}
	}
	plan.Client, plan.Admin, plan.Authority = i.path("client"), i.path("admin"), i.path(authorityFolder)
	return nil
}

func (plan clusterPlan) print(w io.Writer) {
	for _, s := range plan.Servers {
		fmt.Fprintf(w, "# Copy %s to %s, and run there:\n%s\n\n", printable(s.Folder), s.Hosts[0], shellWords(s.Command...))
	}
	fmt.Fprintf(w, "# Copy %s to each client's host, and set there:\nexport TAKT_SERVER=%s TAKT_TLS=%s\n\n",
		printable(plan.Client), shellWords(plan.Addresses), shellWords(plan.Client))
	fmt.Fprintf(w, "# %s can also evict and run the cluster. %s can make any\n# identity: keep it off the servers.\n",
		printable(plan.Admin), printable(plan.Authority))
}

func shellWords(words ...string) string {
	words = slices.Clone(words)
	for i, word := range words {
		if !matches(plainWord, word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

func (i *issuer) renew(cmd *cobra.Command, asJSON bool) error {
	if err := i.needAuthority(); err != nil {
		return err
	}
	entries, err := os.ReadDir(i.dir)
	if err != nil {
		return err
	}
	renewed := []string{}
	for _, entry := range entries {
		if !entry.IsDir() || !i.has(entry.Name(), auth.CertificateFile) {
			continue
		}
		id, hosts, err := auth.Issued(i.path(entry.Name()))
		if err != nil {
			return fmt.Errorf("cannot renew %s: %w", i.path(entry.Name()), err)
		}
		if err := i.issue(entry.Name(), id, hosts); err != nil {
			return err
		}
		renewed = append(renewed, filepath.Join(i.path(entry.Name()), auth.CertificateFile))
	}
	if asJSON {
		return printJSON(cmd, map[string][]string{"renewed": renewed})
	}
	fmt.Fprintln(cmd.OutOrStdout(), strings.Join(renewed, "\n"))
	fmt.Fprintln(cmd.ErrOrStderr(), "takt: copy each of these over the one in use; nothing needs a restart")
	return nil
}
