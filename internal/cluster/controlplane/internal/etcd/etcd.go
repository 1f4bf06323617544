// Package etcd runs the etcd server that is linked into this executable, as a child process.
package etcd

import (
	"errors"
	"net/url"

	"go.etcd.io/etcd/server/v3/embed"

	"github.com/rollcall/rollcall/internal/sys/proc"
)

const role proc.Role = "rollcall-etcd"

// etcd has no authentication here, so it listens on Unix sockets in a private folder, not on a port that other
// users could reach. The names are relative, since a socket's path may not be longer than about 100 bytes.
const (
	// Socket is the file that appears in the folder once etcd listens.
	Socket     = "etcd:1"
	peerSocket = "etcd:2"
	// Endpoint reaches etcd from a process whose working folder is etcd's.
	Endpoint = "unix://" + Socket
)

// Command returns the command that runs etcd. Its data and sockets go in its working folder, which the caller sets.
func Command() proc.Command { return proc.Command{Name: "etcd", Role: role} }

func init() { role.Serve(serve) }

func serve([]string) error {
	clients := []url.URL{{Scheme: "unix", Host: Socket}}
	peers := []url.URL{{Scheme: "unix", Host: peerSocket}}
	config := embed.NewConfig()
	config.Dir = "etcd-data"
	config.ListenClientUrls, config.AdvertiseClientUrls = clients, clients
	config.ListenPeerUrls, config.AdvertisePeerUrls = peers, peers
	config.InitialCluster = config.InitialClusterFromName(config.Name)
	config.UnsafeNoFsync = true
	config.QuotaBackendBytes = 8 << 30 // A large benchmark writes more than the default 2 GiB between two compactions.
	config.EnableGRPCGateway = false
	config.LogLevel = "warn"
	// A lone member still waits for an election time-out before it leads.
	config.TickMs, config.ElectionMs = 20, 100
	server, err := embed.StartEtcd(config)
	if err != nil {
		return err
	}
	select {
	case err := <-server.Err():
		return err
	case <-server.Server.StopNotify():
		return errors.New("the server stopped")
	}
}
