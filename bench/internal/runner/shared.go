package runner

import (
	"context"
	"reflect"
	"slices"

	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/testenv"
)

// maxPodsToDelete is the number of pods that take about as long to delete as a new cluster takes to start.
const maxPodsToDelete = 1000

// sharedCluster is a cluster on which the sides take turns, each trial with a new subject, tap and fleet. That saves its start, its nodes
// and its crowd, and whatever makes one cluster slower than another holds for both sides.
type sharedCluster struct {
	testenv.SharedCluster
	config trial.ClusterConfig
	// nodes knows the cluster's nodes, if it has the cluster's name.
	nodes *bulk.Cluster
	// usable is true if the last trial has left nothing behind but nodes.
	usable bool
}

// canShareCluster reports whether there are several sides, which need the same local cluster and put nothing of their own in it.
func canShareCluster(sides []*side) bool {
	return len(sides) > 1 && !slices.ContainsFunc(sides, func(s *side) bool {
		p := s.profile
		return !s.Target.Cluster.Can().Configurable || !reflect.DeepEqual(s.target.ControlPlane, sides[0].target.ControlPlane) ||
			!p.Mapping.Native() || len(p.Manifests)+len(p.Writes) > 0 || p.ServiceAccount != ""
	})
}

// take returns the cluster for a trial's environment. It first stops a cluster that doesn't suit the trial.
func (c *sharedCluster) take(config trial.ClusterConfig) (_ *testenv.SharedCluster, err error) {
	if !c.usable || c.config != config {
		err = c.Stop()
	}
	c.config, c.usable = config, false
	return &c.SharedCluster, err
}

// giveBack removes the objects of a trial that has ended, unless a new cluster is quicker.
func (c *sharedCluster) giveBack(ctx context.Context, b *testbed) error {
	pods := 0
	b.driver.WithCensus(func(c *census.Census) {
		for _, pod := range c.Pods {
			if !bulk.Gone(pod) {
				pods++
			}
		}
	})
	if pods > maxPodsToDelete {
		return nil
	}
	// The subject goes first, so that it creates nothing more. Stopping the watches, and listing again, shows what it has created.
	b.Replicas.KillAll()
	if b.Tap != nil {
		requests, err := b.Tap.DrainAll(ctx) // It waits for the writes that are under way.
		if err != nil {
			return err
		}
		b.AddUnclaimedRequests(requests)
	}
	b.driver.Close()
	if err := b.driver.Watch(ctx); err != nil {
		return err
	}
	err := b.driver.DeleteAll(ctx)
	c.nodes, c.usable = b.Bulk, err == nil
	return err
}
