// Package launch sets a subject up on a cluster, and starts it as a process or as a pod.
package launch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/rollcall/rollcall/internal/subject/profile"
	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/internal/sys/proc/meter"
	"github.com/rollcall/rollcall/internal/sys/secret"
	"github.com/rollcall/rollcall/internal/sys/tempdir"
	"github.com/rollcall/rollcall/internal/sys/usage"
)

// Site is where a subject is to run.
type Site struct {
	// Admin creates the manifests' objects.
	Admin *rest.Config
	// Kubeconfig is the subject's.
	Kubeconfig string
	// Host is the address at which the API server reaches this machine.
	Host string
	// Log is the file that the subject's output is appended to.
	Log string
	// AfterCRDs, if set, is called once the manifests' CRDs are served.
	AfterCRDs func(context.Context) error
	// Node is where a subject that is an image runs. It has that image under the name PodImage.
	Node string
}

// Installation is a subject that can be started, again and again.
type Installation struct {
	profile *profile.Profile
	options Site
	dir     *tempdir.Dir
	client  kubernetes.Interface
	// replicaVariables has the variables of each copy that may run at one time.
	replicaVariables [2]profile.Variables
	// pod is what an image runs as.
	pod          *corev1.Pod
	newestPod    string
	releasePorts []func()
	races        raceReports
}

// Install creates the profile's objects. Close must be called if the error is nil.
func Install(ctx context.Context, p *profile.Profile, options Site) (_ *Installation, err error) {
	i := &Installation{profile: p, options: options}
	p.AddSecrets()
	if err := addAccessSecrets(options); err != nil {
		return nil, err
	}
	if i.client, err = kubernetes.NewForConfig(options.Admin); err != nil {
		return nil, err
	}
	if i.dir, err = tempdir.New(os.TempDir()); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, i.Close())
		}
	}()
	for seat := range i.replicaVariables {
		if i.replicaVariables[seat], err = i.newReplicaVariables(seat); err != nil {
			return nil, err
		}
	}
	addresses := maps.Clone(i.replicaVariables[0])
	delete(addresses, profile.Kubeconfig)
	delete(addresses, profile.Scratch)
	objects, err := p.Render(addresses)
	if err != nil {
		return nil, err
	}
	addObjectSecrets(objects)
	if p.Image != "" {
		if i.pod, objects, err = extractPod(p, objects); err != nil {
			return nil, err
		}
	}
	if err := apply(ctx, options, objects); err != nil {
		return nil, err
	}
	if i.pod != nil {
		return i, i.preparePod(ctx)
	}
	return i, nil
}

func (i *Installation) newReplicaVariables(seat int) (profile.Variables, error) {
	variables := profile.Variables{profile.Kubeconfig: i.options.Kubeconfig, profile.Host: i.options.Host, profile.Scratch: filepath.Join(i.dir.Path, strconv.Itoa(seat))}
	for _, name := range i.profile.Ports {
		port, release, err := proc.ReservePort()
		if err != nil {
			return nil, fmt.Errorf("finding a port for %s: %w", name, err)
		}
		variables[name], i.releasePorts = strconv.Itoa(port), append(i.releasePorts, release)
	}
	return variables, os.Mkdir(variables[profile.Scratch], 0o700)
}

// Close frees the ports and the scratch folder. The objects go with the cluster.
func (i *Installation) Close() error {
	for _, release := range i.releasePorts {
		release()
	}
	return i.dir.Remove()
}

// Replica says which of two copies of the subject to start, and whether they are to elect a leader.
type Replica struct {
	Second   bool
	Electing bool
}

func (i *Installation) variables(c Replica) profile.Variables {
	if c.Second {
		return i.replicaVariables[1]
	}
	return i.replicaVariables[0]
}

func (i *Installation) extraArgs(c Replica) []string {
	if c.Electing {
		return i.profile.LeaderElection
	}
	return i.profile.ExtraArgs
}

// Instance is a subject that has been started.
type Instance interface {
	// Exit waits for its end, and says how that came.
	Exit() *proc.ExitError
	// Stop kills it and all its descendants.
	Stop()
	// In finds its processes, if they are on this machine.
	In(meter.Table) meter.Group
}

type processInstance struct{ *proc.Process }

func (p processInstance) In(table meter.Table) meter.Group { return table.Family(p.Head()) }

// Start starts one copy.
func (i *Installation) Start(ctx context.Context, c Replica) (Instance, error) {
	if i.pod != nil {
		return i.startPod(ctx, c)
	}
	command, err := i.Command(c)
	if err != nil {
		return nil, err
	}
	command.OwnerDir, command.Tee = i.dir.Path, &raceScanner{found: &i.races}
	given, has := i.profile.Environment(i.variables(c))["GORACE"]
	if !has {
		given = os.Getenv("GORACE")
	}
	command.Env = append(command.Env, "GORACE="+raceOptions(given))
	process, err := proc.Start(command)
	if errors.Is(err, proc.ErrCannotRun) {
		return nil, usage.Errorf("%w (a script needs a #! line that names an interpreter)", err)
	} else if err != nil {
		return nil, err
	}
	return processInstance{process}, nil
}

// Command is what Start runs for a subject that is no image.
func (i *Installation) Command(c Replica) (proc.Command, error) {
	environment := i.profile.Environment(i.variables(c))
	command := proc.Command{Name: "the subject", Role: i.profile.Role, Dir: i.profile.Dir, Log: i.options.Log}
	// Inside a pod, a client that prefers the in-cluster configuration would reach the wrong cluster.
	command.Env = append([]string{"KUBERNETES_SERVICE_HOST=", "KUBERNETES_SERVICE_PORT="}, environment.Environ()...)
	if len(i.profile.Command) == 0 {
		return command, nil
	}
	for _, arg := range slices.Concat(i.profile.Command[1:], i.extraArgs(c)) {
		command.Args = append(command.Args, profile.Expand(arg, environment))
	}
	secret.AddArgs(command.Args)
	var err error
	command.Path, err = i.profile.Program()
	return command, err
}
