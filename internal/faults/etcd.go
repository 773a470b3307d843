//go:build linux

package main

import (
	"flag"
	"net/url"
	"os"
	"os/signal"
	"syscall"

	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/embed"
)

// runEtcd is one member of an external etcd. Its settings are etcd's defaults,
// but for the compaction that any operator would switch on.
func runEtcd(args []string) error {
	config := embed.NewConfig()
	config.LogLevel, config.AutoCompactionMode, config.AutoCompactionRetention = "warn", "periodic", "1m"
	flags := flag.NewFlagSet("etcd", flag.ExitOnError)
	flags.StringVar(&config.Name, "name", "", "")
	flags.StringVar(&config.Dir, "data", "", "")
	flags.StringVar(&config.InitialCluster, "cluster", "", "")
	for name, urls := range map[string]*[]url.URL{
		"listen": &config.ListenClientUrls, "advertise": &config.AdvertiseClientUrls,
		"peer-listen": &config.ListenPeerUrls,
	} {
		flags.Func(name, "", func(addr string) error { *urls = []url.URL{{Scheme: "http", Host: addr}}; return nil })
	}
	if err := flags.Parse(args); err != nil {
		return err
	}
	members, err := types.NewURLsMap(config.InitialCluster)
	if err != nil {
		return err
	}
	config.AdvertisePeerUrls = members[config.Name]
	etcd, err := embed.StartEtcd(config)
	if err != nil {
		return err
	}
	defer etcd.Close()
	term := make(chan os.Signal, 1)
	signal.Notify(term, syscall.SIGTERM)
	select {
	case <-term:
		return nil
	case err := <-etcd.Err():
		return err
	}
}
