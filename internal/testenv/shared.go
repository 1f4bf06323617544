package testenv

import "github.com/rollcall/rollcall/internal/cluster"

// SharedCluster passes one cluster on from environment to environment, among all the runs of a job. Each environment must leave it fit
// for the next. The zero value has no cluster yet.
type SharedCluster struct {
	name    string
	cluster cluster.Cluster
	// starter is the attempt that started the cluster. Any pause since then has spoilt it.
	starter *Attempt
}

// lend gives an environment the cluster and its name, and calls start if there is none to give.
func (s *SharedCluster) lend(e *Environment, start func() (cluster.Cluster, error)) (cluster.Cluster, error) {
	if s.cluster != nil && s.starter.Paused() {
		if err := s.Stop(); err != nil {
			return nil, err
		}
	}
	if s.cluster == nil {
		started, err := start()
		if err != nil {
			return nil, err
		}
		*s = SharedCluster{e.Name, started, e.Attempt}
	}
	e.Name = s.name
	return s.cluster, nil
}

// Stop stops the cluster, which no environment may be using. The next environment gets a new one.
func (s *SharedCluster) Stop() error {
	stopping := s.cluster
	*s = SharedCluster{}
	if stopping == nil {
		return nil
	}
	return stopping.Stop()
}
