// Package cluster puts every type of cluster behind one interface. Callers ask what a cluster can do, through
// Capabilities, and never which type it is.
package cluster

import (
	"context"
	"errors"
	"io"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/cluster/controlplane"
	"github.com/rollcall/rollcall/internal/sys/proc/meter"
)

// Capabilities says what rollcall can do with a type of cluster.
type Capabilities struct {
	// Dedicated means that rollcall starts the cluster for itself. It then runs the subject, behind the tap, can restart the
	// control plane, and has pod GC, taint eviction and the node lifecycle controller off. Any other cluster is shared with
	// its owners, and the subject is the controller that already runs there.
	Dedicated bool
	// Disposable means that a cluster starts in seconds, and that several can run side by side.
	Disposable bool
	// Configurable means that the control plane runs the binaries in StartOptions as its Build says, and supports Upgrade.
	Configurable bool
	// RunsContainers means that the cluster has real kubelets.
	RunsContainers bool
	// LoadsImages means that LoadImage and LoadArchive work.
	LoadsImages bool
}

// Provider starts clusters of one type. Options.Open returns one.
type Provider interface {
	// Version returns the API server's version, given the binaries that Start will get. It is "" if only a running cluster can tell.
	Version(binaries kubebin.Set) string
	// Start returns a cluster that is ready for use. ctx bounds only the start.
	Start(ctx context.Context, options StartOptions) (Cluster, error)
	// Close releases the provider, after all its clusters have been stopped.
	Close() error
}

// StartOptions configures one cluster.
type StartOptions struct {
	// Name is unique to the run's environment. A shared cluster finds the run's objects by it.
	Name string
	// Binaries are the control plane's executables. A cluster that isn't Configurable takes at most their version.
	Binaries kubebin.Set
	Build    controlplane.Config
	// DefaultKubelets is how many real worker nodes to start if the user doesn't say. 0 leaves it to the provider.
	DefaultKubelets int
	LogDir          string
	Progress        io.Writer
	// OnFailure is called if the cluster ends by itself, or if someone else removes the run's objects.
	OnFailure func(error)
}

// Cluster is a running cluster. A method that needs a capability returns errors.ErrUnsupported without it.
type Cluster interface {
	// Kubeconfig returns the path of an administrator's kubeconfig.
	Kubeconfig() string
	// Details returns what only the running cluster can tell, or nil if that is no more than Provider.Version.
	Details() *Details
	// Kubelets names the real nodes that specs may use.
	Kubelets() []string
	// HostAddress returns the address at which the cluster reaches this machine.
	HostAddress() (string, error)
	// Usage returns what each of the control plane's components has used, as far as that can be read, by name.
	// The caller may add to the map.
	Usage(ctx context.Context, processes meter.Table) (map[string]Usage, error)

	// Failure returns why the cluster has ended by itself, or nil if it hasn't.
	Failure() error
	// ConfirmOwnership returns an error if someone else may have removed the run's objects.
	ConfirmOwnership(ctx context.Context) error

	// Restart kills the control plane but for etcd, and returns once it works again. It needs Dedicated.
	Restart(ctx context.Context) error
	// Upgrade is Restart with other binaries. It needs Configurable.
	Upgrade(ctx context.Context, binaries kubebin.Set) error
	// Seed is controlplane.Plane.Seed. It needs Configurable.
	Seed(ctx context.Context, objects []runtime.Object) error
	// LoadImage copies an image from this machine's container runtime to one node, under a new name. It needs LoadsImages.
	LoadImage(ctx context.Context, image, newName string) (LoadedImage, error)
	// LoadArchive gives every node the images in a file that docker save could have written. It needs LoadsImages.
	LoadArchive(path string) error

	// Stop removes a dedicated cluster, or the run's objects from a shared one.
	Stop() error
}

// Details describes a running cluster for the report.
type Details struct {
	Version   string
	NodeImage string
	// Notes says how the cluster differs from the one that was asked for.
	Notes []string
}

// Usage is the CPU time that a process has used so far, and the memory that it holds now.
type Usage struct {
	CPU    time.Duration
	Memory uint64
}

// UsageOf returns the usage of a group of processes.
func UsageOf(group meter.Group) Usage { return Usage{CPU: group.CPU(), Memory: group.Memory()} }

// LoadedImage is the ID of an image, and the node that has it.
type LoadedImage struct{ ID, Node string }

// basic implements the optional methods of Cluster for a cluster that has no capability. Each type of cluster embeds it.
type basic struct{}

func (basic) Details() *Details            { return nil }
func (basic) Kubelets() []string           { return nil }
func (basic) HostAddress() (string, error) { return "", errors.ErrUnsupported }
func (basic) Usage(context.Context, meter.Table) (map[string]Usage, error) {
	return map[string]Usage{}, nil
}
func (basic) Failure() error                             { return nil }
func (basic) ConfirmOwnership(context.Context) error     { return nil }
func (basic) Restart(context.Context) error              { return errors.ErrUnsupported }
func (basic) Upgrade(context.Context, kubebin.Set) error { return errors.ErrUnsupported }
func (basic) LoadArchive(string) error                   { return errors.ErrUnsupported }

func (basic) Seed(context.Context, []runtime.Object) error { return errors.ErrUnsupported }

func (basic) LoadImage(context.Context, string, string) (LoadedImage, error) {
	return LoadedImage{}, errors.ErrUnsupported
}

// unlessStopped drops the error with which a cluster ends when rollcall itself stops it.
func unlessStopped(err error) error {
	if errors.Is(err, controlplane.ErrStopped) {
		return nil
	}
	return err
}

// reportFailure calls onFailure if the cluster has ended by itself when done is closed.
func reportFailure(c Cluster, done <-chan struct{}, onFailure func(error)) {
	<-done
	if err := c.Failure(); err != nil {
		onFailure(err)
	}
}
