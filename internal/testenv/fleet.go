package testenv

import (
	"context"
	"fmt"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/rollcall/rollcall/internal/cluster/admission"
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/sim/fleet"
)

// FleetOptions returns the options for the fleet that simulates the environment's nodes.
func (e *Environment) FleetOptions() fleet.Options {
	options := fleet.Options{Name: e.Name, NamespacePrefix: e.Name + "-", Log: e.log}
	if !e.Can.Dedicated { // The node lifecycle controller runs there.
		options.LeaseInterval = 10 * time.Second
	}
	return options
}

// StartFleet runs the fleet in this process, until the environment is closed.
func (e *Environment) StartFleet(ctx context.Context, options fleet.Options) (err error) {
	if e.fleet, err = fleet.Start(ctx, e.Client, options); err != nil {
		return err
	}
	e.fleetOptions = options
	e.Defer(func() error {
		e.fleet.Stop()
		return nil
	})
	return nil
}

// WithFleetStopped calls restart, which restarts the control plane, and then starts the fleet of StartFleet afresh. A
// fleet that has lost its watches would back off for seconds.
func (e *Environment) WithFleetStopped(ctx context.Context, restart func(context.Context) error) error {
	e.fleet.Stop()
	if err := restart(ctx); err != nil {
		return err
	}
	restarted, err := fleet.Start(e.Attempt.ctx, e.Client, e.fleetOptions)
	if err != nil {
		return err
	}
	e.fleet = restarted
	return nil
}

// BulkCluster returns the environment as a bulk driver needs it. The API server must have admitted a workload.
func (e *Environment) BulkCluster() *bulk.Cluster {
	c := &bulk.Cluster{
		Name: e.Name, Client: e.Client, Dynamic: e.Dynamic, Mapping: e.Mapping,
		Existing: !e.Can.Dedicated, TopologyKeys: e.target.topology, Seed: e.Cluster.Seed,
	}
	if e.Can.Configurable { // A stream costs both ends less CPU on a connection of its own than in HTTP/2.
		config := rest.CopyConfig(e.Config)
		config.NextProtos = []string{"http/1.1"}
		c.Watcher = kubernetes.NewForConfigOrDie(config) // Client was made from the same.
	}
	return c
}

// ExplainShortfall returns why a driver's DaemonSets have not converged. That is a fault of the subject, which "the subject"
// and then symptom describe, unless the cluster has failed or its admission control has rejected the subject's pods.
func (e *Environment) ExplainShortfall(symptom string, driver *bulk.Driver) error {
	why, subjectsFault := driver.ExplainUnsettled()
	if !subjectsFault {
		return fmt.Errorf("the cluster failed: %s", why)
	}
	if !e.Can.Dedicated { // What admission rejects for every user has shown earlier, when the driver tried the same pods.
		ctx, cancel := context.WithTimeout(context.Background(), ResponseTimeout)
		defer cancel()
		if err := admission.CheckEvents(ctx, e.Client, driver.Namespace); err != nil {
			return fmt.Errorf("%s, since %w", why, err)
		}
	}
	return e.Unresponsive(symptom, why)
}
