// Package launch installs a subject's manifests on a cluster, and starts the subject as a process or as a pod.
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
	"github.com/rollcall/rollcall/internal/sys/credentials"
	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/internal/sys/proc/meter"
	"github.com/rollcall/rollcall/internal/sys/secret"
	"github.com/rollcall/rollcall/internal/sys/tempdir"
	"github.com/rollcall/rollcall/internal/sys/usage"
)

// InstallOptions says on which cluster a subject is installed, and where its output goes.
type InstallOptions struct {
	// AdminConfig is the client configuration with which the manifests are applied.
	AdminConfig *rest.Config
	// Kubeconfig is the path of the kubeconfig that the subject gets.
	Kubeconfig string
	// HostIP is the address at which the API server reaches this machine.
	HostIP string
	// Log is the file that the subject's output is appended to.
	Log string
	// AfterCRDs, if set, is called once the manifests' CRDs are served.
	AfterCRDs func(context.Context) error
	// Node is the node on which a subject that is an image runs. The node must have that image under the name PodImage.
	Node string
	// CoverDir is set for a subject that was built with coverage counters, and receives them.
	CoverDir string
	// Network, if set, gives each replica of a subject that is a process a network of its own.
	Network *proc.PrivateNetwork
}

// Installation is a subject whose manifests have been applied. It can be started any number of times.
type Installation struct {
	profile *profile.Profile
	options InstallOptions
	dir     *tempdir.Dir
	client  kubernetes.Interface
	// replicaVariables gives each of the two replicas its own ports and scratch directory.
	replicaVariables [2]profile.Variables
	// pod is the template of the subject's pods. It is nil if the subject runs as a process.
	pod          *corev1.Pod
	newestPod    string
	releasePorts []func()
	races        *raceReports
}

// Install applies the profile's manifests. Close must be called if the error is nil.
func Install(ctx context.Context, p *profile.Profile, options InstallOptions) (_ *Installation, err error) {
	i := &Installation{profile: p, options: options, races: &raceReports{}}
	p.AddSecrets()
	if err := addCredentialSecrets(options); err != nil {
		return nil, err
	}
	if i.client, err = kubernetes.NewForConfig(options.AdminConfig); err != nil {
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
	if err := i.setReplicaVariables(); err != nil {
		return nil, err
	}
	addresses := maps.Clone(i.replicaVariables[0])
	delete(addresses, profile.Kubeconfig)
	delete(addresses, profile.Scratch)
	objects, err := p.RenderManifests(addresses)
	if err != nil {
		return nil, err
	}
	addObjectSecrets(objects)
	if p.Image == "" {
		return i, apply(ctx, options, objects)
	}
	if i.pod, objects, err = extractPod(p, objects); err != nil {
		return nil, err
	}
	if err := apply(ctx, options, objects); err != nil {
		return nil, err
	}
	return i, i.preparePod(ctx)
}

// Copy returns an installation for a further copy of a subject that runs as a process. The copy has its own kubeconfig, log,
// ports and scratch directories, and a network if one is given. Its races are reported with the original's. Close must be called if the error is nil.
func (i *Installation) Copy(access credentials.Access, log string, network *proc.PrivateNetwork) (_ *Installation, err error) {
	c := &Installation{profile: i.profile, options: i.options, client: i.client, races: i.races}
	if c.dir, err = tempdir.New(os.TempDir()); err != nil {
		return nil, err
	}
	c.options.Kubeconfig, c.options.Log = filepath.Join(c.dir.Path, "subject.kubeconfig"), log
	c.options.Network = network
	if err := errors.Join(access.WriteKubeconfig(c.options.Kubeconfig), c.setReplicaVariables()); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (i *Installation) setReplicaVariables() (err error) {
	for index := range i.replicaVariables {
		if i.replicaVariables[index], err = i.newReplicaVariables(index); err != nil {
			return err
		}
	}
	return nil
}

func (i *Installation) newReplicaVariables(index int) (profile.Variables, error) {
	scratch := filepath.Join(i.dir.Path, strconv.Itoa(index))
	variables := profile.Variables{profile.Kubeconfig: i.options.Kubeconfig, profile.HostIP: i.options.HostIP, profile.Scratch: scratch}
	for _, name := range i.profile.Ports {
		port, release, err := proc.ReservePort()
		if err != nil {
			return nil, fmt.Errorf("finding a port for %s: %w", name, err)
		}
		variables[name] = strconv.Itoa(port)
		i.releasePorts = append(i.releasePorts, release)
	}
	return variables, os.Mkdir(scratch, 0o700)
}

// Close releases the ports and removes the scratch directories. It leaves the manifests' objects, which go with the cluster.
func (i *Installation) Close() error {
	for _, release := range i.releasePorts {
		release()
	}
	return i.dir.Remove()
}

// Replica says which of the subject's two replicas to start, and whether with leader election.
type Replica struct{ Second, LeaderElection bool }

func (i *Installation) environment(replica Replica) profile.Variables {
	if replica.Second {
		return i.profile.Environment(i.replicaVariables[1])
	}
	return i.profile.Environment(i.replicaVariables[0])
}

func (i *Installation) extraArgs(replica Replica) []string {
	if replica.LeaderElection {
		return slices.Concat(i.profile.AddedArgs(), i.profile.LeaderElection)
	}
	return i.profile.AddedArgs()
}

// Instance is a replica of the subject that has been started.
type Instance interface {
	// Exit waits for the replica to exit, and describes how it did.
	Exit() *proc.ExitError
	// Stop kills the replica and all its descendants.
	Stop()
	// Processes returns the group of the replica's processes, which is empty unless they are on this machine.
	Processes(meter.Table) meter.Group
}

type processInstance struct{ *proc.Process }

func (p processInstance) Processes(table meter.Table) meter.Group {
	return table.Descendants(p.GuardPID())
}

// Start starts one replica of the subject.
func (i *Installation) Start(ctx context.Context, replica Replica) (Instance, error) {
	if i.pod != nil {
		return i.startPod(ctx, replica)
	}
	command, err := i.Command(replica)
	if err != nil {
		return nil, err
	}
	command.OwnerDir, command.Network = i.dir.Path, i.options.Network
	command.Tee = &raceScanner{found: i.races}
	goRace, ok := i.environment(replica)["GORACE"]
	if !ok {
		goRace = os.Getenv("GORACE")
	}
	command.Env = append(command.Env, "GORACE="+raceOptions(goRace))
	if i.options.CoverDir != "" {
		return startCovered(command, i.options.CoverDir)
	}
	process, err := proc.Start(command)
	if errors.Is(err, proc.ErrCannotRun) {
		return nil, usage.Errorf("%w (a script needs a #! line that names an interpreter)", err)
	} else if err != nil {
		return nil, err
	}
	return processInstance{process}, nil
}

// Command returns the command that Start runs if the subject is a process rather than an image.
func (i *Installation) Command(replica Replica) (command proc.Command, err error) {
	environment := i.environment(replica)
	command = proc.Command{Name: "the subject", Role: i.profile.Role, Dir: i.profile.Dir, Log: i.options.Log}
	// If rollcall runs in a pod, a client that prefers the in-cluster configuration would reach the wrong cluster.
	command.Env = []string{"KUBERNETES_SERVICE_HOST=", "KUBERNETES_SERVICE_PORT="}
	for _, name := range slices.Sorted(maps.Keys(environment)) {
		command.Env = append(command.Env, name+"="+environment[name])
	}
	if len(i.profile.Command) == 0 {
		return command, nil
	}
	for _, arg := range slices.Concat(i.profile.Command[1:], i.extraArgs(replica)) {
		command.Args = append(command.Args, profile.Expand(arg, environment))
	}
	secret.AddArgs(command.Args)
	command.Path, err = i.profile.ProgramPath()
	return command, err
}
