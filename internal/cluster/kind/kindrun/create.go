package kindrun

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"sigs.k8s.io/kind/pkg/cluster"
	kindcmd "sigs.k8s.io/kind/pkg/cmd"
	kinderrors "sigs.k8s.io/kind/pkg/errors"
	kindexec "sigs.k8s.io/kind/pkg/exec"
	"sigs.k8s.io/kind/pkg/log"

	"github.com/rollcall/rollcall/internal/sys/proc"
)

// kind's API takes no context, so it runs in a child that can be ended.
const role proc.Role = "rollcall-kind"

// Order is a cluster to create.
type Order struct {
	Runtime     Runtime
	Name, Image string
	Workers     int
	// StockControllers leaves kube-controller-manager as kubeadm sets it up.
	StockControllers bool
	// Kubeconfig is the file to write. No other is touched.
	Kubeconfig string
}

// Create tells each of kind's steps as it begins. After an error the caller deletes the cluster.
func Create(ctx context.Context, order Order, logPath string, step func(string)) error {
	text, err := json.Marshal(order)
	if err != nil {
		return err
	}
	steps, out := io.Pipe()
	defer out.Close()
	go func() {
		for lines := bufio.NewScanner(steps); lines.Scan(); {
			step(lines.Text())
		}
	}()
	p, err := proc.Start(proc.Command{Name: "kind", Role: role, Args: []string{string(text)}, Log: logPath, Stdout: out, Sparing: true, Grace: 2 * time.Minute})
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, p.Stop)()
	if exit := p.Exit(); ctx.Err() != nil {
		return context.Cause(ctx)
	} else if !p.Succeeded() {
		return exit
	}
	return nil
}

func init() { role.Serve(create) }

func create(args []string) error {
	var order Order
	if err := json.Unmarshal([]byte(args[0]), &order); err != nil {
		return err
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	logger := &stepLogger{Logger: kindcmd.NewLogger(), provisioned: make(chan struct{})}
	go func() {
		// A container whose creation is cut short can appear after the caller has looked for it.
		<-stop
		<-logger.provisioned
		os.Exit(1)
	}()
	err := order.Runtime.Provider(cluster.ProviderWithLogger(logger)).Create(order.Name,
		cluster.CreateWithV1Alpha4Config(configFor(order)),
		cluster.CreateWithNodeImage(order.Image),
		cluster.CreateWithKubeconfigPath(order.Kubeconfig),
		cluster.CreateWithRetain(true),
	)
	if failed := kindexec.RunErrorForError(err); failed != nil {
		fmt.Fprintf(os.Stderr, "%s\n", failed.Output)
	}
	for _, each := range kinderrors.Errors(err) {
		fmt.Fprintln(os.Stderr, each)
	}
	return err
}

// stepLogger passes the steps that kind announces on to standard output.
type stepLogger struct {
	log.Logger
	// provisioned is closed once the containers exist.
	provisioned chan struct{}
	preparing   atomic.Bool
}

func (l *stepLogger) V(level log.Level) log.InfoLogger {
	if level > 0 {
		return l.Logger.V(level)
	}
	return stepTeller{l.Logger.V(level), l}
}

type stepTeller struct {
	log.InfoLogger
	of *stepLogger
}

func (t stepTeller) Infof(format string, args ...any) {
	t.InfoLogger.Infof(format, args...)
	step, begins := strings.CutPrefix(strings.TrimSpace(fmt.Sprintf(format, args...)), "• ")
	if !begins {
		return
	}
	if t.of.preparing.Swap(strings.HasPrefix(step, "Preparing nodes")) {
		close(t.of.provisioned)
	}
	fmt.Println(strings.ToLower(strings.TrimRightFunc(step, func(r rune) bool { return r > '~' || r == '.' || r == ' ' })))
}
