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
	"github.com/rollcall/rollcall/internal/sys/progress"
)

// kind's API takes no context, so it runs in a child process that can be stopped.
const role proc.Role = "rollcall-kind"

// Create saves config to configPath, and then creates the cluster, showing each of kind's steps on task as it begins.
// After an error the caller must delete the cluster.
func Create(ctx context.Context, config Config, configPath, logPath string, task *progress.Task) error {
	text, _ := json.Marshal(config) // Strings and numbers always marshal.
	if err := os.WriteFile(configPath, text, 0o600); err != nil {
		return err
	}
	steps, out := io.Pipe()
	defer out.Close()
	go func() {
		for lines := bufio.NewScanner(steps); lines.Scan(); {
			task.SetDetail("%s", lines.Text())
		}
	}()
	p, err := proc.Start(proc.Command{
		Name: "kind", Role: role, Args: []string{string(text)}, Log: logPath, Stdout: out, SpareDaemons: true, GracePeriod: 2 * time.Minute,
	})
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, p.Stop)()
	exit := p.Exit()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if !p.Succeeded() {
		return exit
	}
	return nil
}

func init() { role.Serve(createInChild) }

func createInChild(args []string) error {
	var config Config
	if err := json.Unmarshal([]byte(args[0]), &config); err != nil {
		return err
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	base := kindcmd.NewLogger()
	logger := &stepLogger{Logger: base, InfoLogger: base.V(0), provisioned: make(chan struct{})}
	go func() {
		// Exit only once the containers exist. A container whose creation is cut short can appear after the caller's cleanup.
		<-stop
		<-logger.provisioned
		os.Exit(1)
	}()
	err := config.Runtime.Provider(cluster.ProviderWithLogger(logger)).Create(config.Name,
		cluster.CreateWithV1Alpha4Config(config.kindConfig()),
		cluster.CreateWithNodeImage(config.Image),
		cluster.CreateWithKubeconfigPath(config.Kubeconfig),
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

// stepLogger is kind's logger and its info logger of level 0. It prints each step that kind announces on standard output.
type stepLogger struct {
	log.Logger
	log.InfoLogger
	// provisioned is closed when the step after "Preparing nodes" begins, at which point the containers exist.
	provisioned chan struct{}
	preparing   atomic.Bool
}

func (l *stepLogger) V(level log.Level) log.InfoLogger {
	if level > 0 {
		return l.Logger.V(level)
	}
	return l
}

func (l *stepLogger) Infof(format string, args ...any) {
	l.InfoLogger.Infof(format, args...)
	step, begins := strings.CutPrefix(strings.TrimSpace(fmt.Sprintf(format, args...)), "• ")
	if !begins {
		return
	}
	wasPreparing := l.preparing.Swap(strings.HasPrefix(step, "Preparing nodes"))
	if wasPreparing {
		close(l.provisioned)
	}
	fmt.Println(strings.ToLower(strings.TrimRightFunc(step, func(r rune) bool { return r > '~' || r == '.' || r == ' ' })))
}
