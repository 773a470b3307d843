package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"go.etcd.io/etcd/client/pkg/v3/transport"

	"github.com/takt/takt/server"
)

// etcdFlags describe an external etcd.
type etcdFlags struct {
	server.Etcd
	tls          transport.TLSInfo
	passwordFile string
}

func (f *etcdFlags) define(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.Endpoints, "etcd", nil, "use an existing etcd at these `URLs`")
	flags.StringVar(&f.Prefix, "etcd-prefix", server.DefaultPrefix, "the `prefix` of takt's keys in it")
	flags.StringVar(&f.Username, "etcd-user", "", "its `user`, whose password is in --etcd-password-file or $TAKT_ETCD_PASSWORD")
	flags.StringVar(&f.passwordFile, "etcd-password-file", "", "a `file` with that user's password")
	flags.StringVar(&f.tls.TrustedCAFile, "etcd-cacert", "", "a `file` with the authority of etcd's certificate")
	flags.StringVar(&f.tls.CertFile, "etcd-cert", "", "a `file` with a client certificate for etcd")
	flags.StringVar(&f.tls.KeyFile, "etcd-key", "", "a `file` with that certificate's key")
}

// config is nil without --etcd.
func (f *etcdFlags) config() (_ *server.Etcd, err error) {
	if len(f.Endpoints) == 0 {
		return nil, nil
	}
	f.Password = os.Getenv("TAKT_ETCD_PASSWORD")
	if f.passwordFile != "" {
		text, err := os.ReadFile(f.passwordFile)
		if err != nil {
			return nil, exitWith(exitInput, fmt.Errorf("--etcd-password-file: %w", err))
		}
		f.Password = strings.TrimRight(strings.TrimPrefix(string(text), "\uFEFF"), "\r\n")
	}
	if (f.Username == "") != (f.Password == "") {
		return nil, usagef("--etcd-user goes with a password, from --etcd-password-file or $TAKT_ETCD_PASSWORD")
	}
	if f.tls.TrustedCAFile != "" || !f.tls.Empty() {
		if f.TLS, err = f.tls.ClientConfig(); err != nil {
			return nil, exitWith(exitInput, fmt.Errorf("etcd's certificates: %w", err))
		}
	}
	return &f.Etcd, nil
}
