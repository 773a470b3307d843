package server

import (
	"net"
	"strings"
	"testing"
)

// Nothing is bound or dialled here.
func TestAddresses(t *testing.T) {
	const far = "a=192.0.2.1:7412,b=192.0.2.2:7412"
	for _, c := range []struct {
		config Config
		want   string // Listen, Advertise and PeerListen, or part of the error
	}{
		{Config{}, "127.0.0.1:7411 127.0.0.1:7411 "},
		{Config{TLSDir: "x"}, "127.0.0.1:7411 127.0.0.1:7411 "},
		{Config{Listen: ":7411"}, "takt init"},
		{Config{Listen: "[::]:7411"}, "takt init"},
		{Config{Listen: "localhost.example:7411"}, "takt init"},
		{Config{Cluster: far}, "takt init"},
		{Config{Cluster: "a=127.0.0.1:7412,b=192.0.2.2:7412"}, "192.0.2.2:7412 is beyond loopback"},
		{Config{Cluster: "a=127.0.0.1:7412", PeerListen: "0.0.0.0:7412"}, "takt init"},
		{Config{TLSDir: "x", Cluster: far}, "192.0.2.1:7411 192.0.2.1:7411 192.0.2.1:7412"},
		{Config{TLSDir: "x", Cluster: far, Listen: ":7411"}, ":7411 192.0.2.1:7411 192.0.2.1:7412"},
		{Config{TLSDir: "x", Cluster: "a=one.example:7412"}, "0.0.0.0:7411 one.example:7411 0.0.0.0:7412"},
		{Config{TLSDir: "x", Cluster: far, Listen: "127.0.0.1:7411"}, "cannot reach this one"},
	} {
		config := c.config
		config.DataDir, config.Name = "unused", "a"
		cluster, err := config.complete(t.Context())
		if err == nil {
			err = config.advertise(&net.TCPAddr{Port: 7411}, cluster["a"], nil)
		}
		got := config.Listen + " " + config.Advertise + " " + config.PeerListen
		if err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %q, %v; want %q", c.config, got, err, c.want)
		}
	}
}
