package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/rollcall/rollcall/internal/sys/credentials"
	"github.com/rollcall/rollcall/internal/sys/kubeapi"
	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/internal/sys/proc/meter"
)

// Role makes a copy of this executable run a fleet. In a container image, it is the name of the executable.
const Role proc.Role = "rollcall-fleet"

// Shard configures a fleet that runs in its own process or pod.
type Shard struct {
	Options
	// Kubeconfig is "" in a pod, which uses its service account. Server, if set, then replaces the kubernetes Service's address.
	Kubeconfig, Server string
	// Local is true for a control plane on this machine, which needs no proxy and no login.
	Local bool `json:",omitempty"`
}

// Args returns the command-line arguments for Role.
func (s Shard) Args() []string {
	text, _ := json.Marshal(s) // Strings and numbers always marshal.
	return []string{string(text)}
}

// RuntimeEnv returns the variables that tune a shard's Go runtime: more memory for less CPU, and no idle threads that spin.
func RuntimeEnv(threads int) []string {
	return []string{"GOGC=200", "GOMAXPROCS=" + strconv.Itoa(threads)}
}

// UsageFormat is the line that a running shard in a pod prints periodically: its CPU time in nanoseconds, and its memory in bytes.
const UsageFormat = "pulse %d %d\n"

func init() { Role.Serve(serveShard) }

func serveShard(args []string) error {
	var s Shard
	if err := json.Unmarshal([]byte(strings.Join(args, " ")), &s); err != nil {
		return fmt.Errorf("reading the shard's arguments, which may come from another version of rollcall: %w", err)
	}
	config, err := s.config()
	if err != nil {
		return err
	}
	// One connection for each worker costs both ends less CPU than HTTP/2 streams on a shared connection.
	config.NextProtos = []string{"http/1.1"}
	if s.Local {
		tlsConfig, err := rest.TLSConfigFor(config)
		if err != nil {
			return err
		}
		config.Wrap(func(reads http.RoundTripper) http.RoundTripper {
			return &kubeapi.WriteTransport{TLS: tlsConfig, Reads: reads}
		})
	}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	s.Log = os.Stderr
	if _, err := Start(context.Background(), client, s.Options); err != nil {
		return err
	}
	if s.Kubeconfig != "" {
		select {}
	}
	for self := meter.Self(); ; time.Sleep(200 * time.Millisecond) {
		fmt.Printf(UsageFormat, self.CPU(), self.Memory())
	}
}

func (s Shard) config() (*rest.Config, error) {
	if s.Kubeconfig != "" {
		return credentials.Load(s.Kubeconfig)
	}
	config, err := rest.InClusterConfig()
	if err != nil {
		return nil, err
	}
	if s.Server != "" {
		config.Host, config.ServerName = s.Server, "kubernetes.default.svc"
	}
	return credentials.WithClientDefaults(config), nil
}
