// Package kindrun drives kind and the container runtime under it.
package kindrun

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/kind/pkg/cluster"

	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/internal/sys/usage"
)

// Runtime is the name of a container runtime's command.
type Runtime string

const (
	docker Runtime = "docker"
	podman Runtime = "podman"

	// providerVariable is the environment variable with which kind's users choose a runtime.
	providerVariable = "KIND_EXPERIMENTAL_PROVIDER"
	commandTimeout   = time.Minute
)

var runtimes = map[Runtime]struct {
	// versionPrefix is how kind distinguishes a runtime from an emulation of it, such as the docker command of podman-docker.
	versionPrefix          string
	provider               cluster.ProviderOption
	waitFlags, removeFlags []string
}{
	docker: {"Docker version", cluster.ProviderWithDocker(), nil, nil},
	// podman has no daemon that could notify its wait command, so the command polls.
	podman: {"podman version", cluster.ProviderWithPodman(), []string{"--interval=2s"}, []string{"--time=0"}},
}

// FindRuntime chooses a container runtime as kind does, but skips a client that is installed without its daemon.
func FindRuntime(ctx context.Context) (Runtime, error) {
	candidates, chosen := []Runtime{docker, podman}, Runtime(os.Getenv(providerVariable))
	switch chosen {
	case "":
	case docker, podman:
		candidates = []Runtime{chosen}
	default:
		return "", usage.Errorf("%s: rollcall works with docker and podman, not %q", providerVariable, chosen)
	}
	var tried []string
	for _, r := range candidates {
		err := r.probe(ctx, r == chosen)
		if err == nil {
			return r, nil
		}
		tried = append(tried, fmt.Sprintf("%s: %s", r, lastOutputLine(err)))
	}
	return "", fmt.Errorf("kind needs a container runtime, and none works here.\n  %s\n"+
		"Install and start Docker or podman, or use --cluster local, which needs neither", strings.Join(tried, "\n  "))
}

// probe returns nil if the runtime works. Unless the user chose the runtime, it also rejects an emulation.
func (r Runtime) probe(ctx context.Context, chosen bool) error {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	version, err := r.run(ctx, "-v")
	if err != nil {
		return err
	}
	if !chosen && !strings.HasPrefix(version, runtimes[r].versionPrefix) {
		return fmt.Errorf("it is an alias of another program, since -v prints %.80q", strings.TrimSpace(version))
	}
	_, err = r.run(ctx, "ps", "--quiet")
	return err
}

// lastOutputLine returns the last line that a failed command printed, or else the error's text.
func lastOutputLine(err error) string {
	if exit, ok := errors.AsType[*proc.ExitError](err); ok && len(exit.Tail) > 0 {
		return exit.Tail[len(exit.Tail)-1]
	}
	return err.Error()
}

func (r Runtime) run(ctx context.Context, args ...string) (string, error) {
	path, err := exec.LookPath(string(r))
	if err != nil {
		return "", errors.New("it is not on PATH")
	}
	out, err := proc.Output(ctx, proc.Command{Name: string(r) + " " + args[0], Path: path, Args: args, SpareDaemons: true, GracePeriod: 5 * time.Second})
	return string(out), err
}

func (r Runtime) hasImage(ctx context.Context, image string) bool {
	_, err := r.run(ctx, "image", "inspect", "--", image)
	return err == nil
}

// Save writes an image to a file, and pulls it first if it is not on the machine.
func (r Runtime) Save(ctx context.Context, image, to string) error {
	if !r.hasImage(ctx, image) {
		if _, err := r.run(ctx, "pull", "--", image); err != nil {
			return fmt.Errorf("the image %s is not on this machine, and can't be pulled: %s\nBuild it, or give it to %s load",
				image, lastOutputLine(err), r)
		}
	}
	_, err := r.run(ctx, "save", "--output", to, "--", image)
	return err
}

// Wait blocks until a container has stopped, and then returns nil.
func (r Runtime) Wait(ctx context.Context, container string) error {
	_, err := r.run(ctx, append([]string{"wait", container}, runtimes[r].waitFlags...)...)
	return err
}

// Provider returns kind's API on this runtime.
func (r Runtime) Provider(options ...cluster.ProviderOption) *cluster.Provider {
	return cluster.NewProvider(append(options, runtimes[r].provider)...)
}

// Delete removes a cluster, complete or partly created. It calls the runtime directly, since kind would also edit a
// kubeconfig, wait for each node to stop, and miss the volume of a node that was never created.
func (r Runtime) Delete(name string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*commandTimeout)
	defer cancel()
	containers, err := r.run(ctx, "ps", "--all", "--quiet", "--filter", "label=io.x-k8s.kind.cluster="+name)
	if ids := strings.Fields(containers); err == nil && len(ids) > 0 {
		_, err = r.run(ctx, slices.Concat([]string{"rm", "--force", "--volumes"}, runtimes[r].removeFlags, ids)...)
	}
	if err == nil && r == podman {
		err = r.deleteVolumes(ctx, name)
	}
	if err != nil {
		return fmt.Errorf("removing the kind cluster %s: %w", name, err)
	}
	return nil
}

// deleteVolumes removes a cluster's volumes on podman, where kind gives each a label whose key is its node's name.
func (r Runtime) deleteVolumes(ctx context.Context, name string) error {
	volumes, err := r.run(ctx, "volume", "ls", "--format", "{{.Name}} {{.Labels}}")
	var ids []string
	for line := range strings.Lines(volumes) {
		if id, labels, _ := strings.Cut(line, " "); strings.Contains(labels, name+"-") {
			ids = append(ids, id)
		}
	}
	if len(ids) > 0 {
		_, err = r.run(ctx, append([]string{"volume", "rm", "--force"}, ids...)...)
	}
	return err
}
