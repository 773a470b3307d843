package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/takt/takt/internal/testenv"
)

const zookeeperJar = "/usr/share/java/zookeeper.jar"

const zookeeperConfig = `tickTime=2000
initLimit=30
syncLimit=10
maxClientCnxns=0
admin.enableServer=false
4lw.commands.whitelist=srvr
`

// zookeeperClient is a new session with the leader of three members that have
// default durability, for the current row.
func (r *rig) zookeeperClient(ctx context.Context) (*zk.Conn, error) {
	c, err := r.cluster("zookeeper", func() (cluster, error) { return r.startZookeeper(ctx) })
	if err != nil {
		return nil, err
	}
	return r.dialZookeeper(c.leader)
}

func (r *rig) dialZookeeper(addr string) (*zk.Conn, error) {
	conn, _, err := zk.Connect([]string{addr}, 30*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)))
	if err != nil {
		return nil, err
	}
	r.afterRow(conn.Close)
	_, _, err = conn.Exists("/") // waits for the session
	return conn, err
}

func (r *rig) startZookeeper(ctx context.Context) (cluster, error) {
	if _, err := os.Stat(zookeeperJar); err != nil {
		return cluster{}, notInstalled("zookeeper")
	}
	addrs, err := testenv.FreeAddrs(3 * members)
	if err != nil {
		return cluster{}, err
	}
	c, config := cluster{addrs: addrs[:members]}, zookeeperConfig
	for i, addr := range c.addrs {
		config += fmt.Sprintf("server.%d=%s:%s;%s\n", i+1, addrs[members+i], port(addrs[2*members+i]), addr)
	}
	for i := range members {
		dir, err := r.tempDir("zookeeper")
		if err != nil {
			return c, err
		}
		configFile := filepath.Join(dir, "zoo.cfg")
		if err := errors.Join(
			os.WriteFile(configFile, []byte(config+"dataDir="+dir+"\n"), 0o600),
			os.WriteFile(filepath.Join(dir, "myid"), []byte(strconv.Itoa(i+1)), 0o600),
		); err != nil {
			return c, err
		}
		if _, err := r.start(exec.Command("java", "-Xms1g", "-Xmx1g", "-XX:+UseParallelGC", "-cp", zookeeperJar,
			"org.apache.zookeeper.server.quorum.QuorumPeerMain", configFile)); err != nil {
			return c, err
		}
	}
	err = r.await(ctx, "zookeeper", func(ctx context.Context) error {
		for _, addr := range c.addrs {
			status, err := zookeeperStatus(ctx, addr)
			if strings.Contains(status, "Mode: leader") {
				c.leader = addr
			} else if !strings.Contains(status, "Mode: follower") {
				return errors.Join(err, fmt.Errorf("%s says %q", addr, status))
			}
		}
		return nil
	})
	if err != nil {
		return c, err
	}
	return c, r.warmUpJVM(ctx, c.leader)
}

// zookeeperStatus asks a member for its summary. zk.FLWSrvr cannot parse the
// version line of Debian's build.
func zookeeperStatus(ctx context.Context, addr string) (string, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if _, err := io.WriteString(conn, "srvr"); err != nil {
		return "", err
	}
	status, err := io.ReadAll(conn)
	return string(status), err
}

// warmUpJVM gives the compiler time to optimize the paths that locks take.
func (r *rig) warmUpJVM(ctx context.Context, leader string) error {
	if r.jvmWarmup <= 0 {
		return nil
	}
	log.Printf("zookeeper: warming up for %v", r.jvmWarmup)
	const workers = 32
	locks := make([]*zk.Lock, workers)
	for i := range locks {
		conn, err := r.dialZookeeper(leader)
		if err != nil {
			return err
		}
		locks[i] = zk.NewLock(conn, fmt.Sprint("/warm-up-", i/2), zk.WorldACL(zk.PermAll))
	}
	_, err := timing{duration: r.jvmWarmup}.drive(ctx, workers, func(_ context.Context, worker int) error {
		if err := locks[worker].Lock(); err != nil {
			return err
		}
		return locks[worker].Unlock()
	})
	return err
}

func port(addr string) string { return addr[strings.LastIndex(addr, ":")+1:] }
