package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/rollcall/rollcall/internal/sys/credentials"
	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/internal/sys/proc/meter"
)

// Role starts a copy of this executable as a fleet of its own. In an image it is the executable's name.
const Role proc.Role = "rollcall-fleet"

// Shard is a fleet that runs in a process or a pod of its own.
type Shard struct {
	Options
	// Kubeconfig is "" in a pod, which has its service account. Server may then replace the Service's address.
	Kubeconfig, Server string
}

// Args is the role's arguments.
func (s Shard) Args() []string {
	text, _ := json.Marshal(s) // Strings and numbers always marshal.
	return []string{string(text)}
}

// Environment trades a shard's memory for CPU, and keeps it from spinning on threads that it has no work for.
func Environment(threads int) []string {
	return []string{"GOGC=200", "GOMAXPROCS=" + strconv.Itoa(threads)}
}

// PulseFormat is the line that a shard in a pod prints again and again once it is at work: its CPU time in
// nanoseconds, and its memory in bytes.
const PulseFormat = "pulse %d %d\n"

func init() { Role.Serve(serveShard) }

func serveShard(args []string) error {
	var s Shard
	if err := json.Unmarshal([]byte(strings.Join(args, " ")), &s); err != nil {
		return fmt.Errorf("reading the shard's order, which may be of another version of rollcall: %w", err)
	}
	config, err := s.config()
	if err != nil {
		return err
	}
	// A connection to each worker costs both ends less than streams on a shared one.
	config.NextProtos = []string{"http/1.1"}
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
		fmt.Printf(PulseFormat, self.CPU(), self.Memory())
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
	return credentials.Tuned(config), nil
}
