package runner

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/rollcall/rollcall/bench/internal/crowd"
	"github.com/rollcall/rollcall/bench/internal/shards"
	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/cluster"
	"github.com/rollcall/rollcall/internal/cluster/controlplane"
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/sim/fleet"
	"github.com/rollcall/rollcall/internal/sys/about"
	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/internal/sys/proc/meter"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/testenv"
)

// testbed is an environment with its fleet and the subject, on which one trial after another runs.
type testbed struct {
	trial.Testbed
	config trial.ClusterConfig
	// driver is the last trial's. Its objects stay until another trial needs the cluster.
	driver *bulk.Driver
	// simulator is the fleet's process or kwok's. shards takes its place if the fleet runs in pods.
	simulator *proc.Process
	shards    *shards.Shards
}

// startTestbed starts a cluster for the trial of that name, and for the trials after it that can share the cluster.
func (s *side) startTestbed(ctx context.Context, attempt *testenv.Attempt, name string, config trial.ClusterConfig) (err error) {
	// Only a garbage collector removes the intermediate objects through which some workloads own their pods.
	build := controlplane.Config{NoScheduler: !config.RealScheduler, NoControllerManager: s.profile.Mapping.Through == nil, Tuning: controlplane.Fast}
	if config.Stock {
		build.Tuning = controlplane.Stock
	}
	// Only the fleet's shards run on real nodes.
	options := testenv.EnvironmentOptions{Subfolder: name + "-cluster", Build: build, DefaultKubelets: 1, Untapped: config.Untapped}
	if !s.Target.Cluster.Can().Disposable {
		options.Progress = s.Progress
	}
	shared := s.runner.shared
	if shared != nil {
		if options.Shared, err = shared.take(config); err != nil {
			return err
		}
	}
	env, err := attempt.StartEnvironment(s.target, options)
	if err != nil {
		return err
	}
	b := &testbed{Testbed: trial.Testbed{Environment: env, Profile: s.profile, Shards: s.runner.FleetShards}, config: config}
	b.ReadProcesses = b.readProcesses
	s.testbed = b
	if env.Can.Dedicated {
		var afterCRDs func(context.Context) error
		if hasCollector := !env.Can.Configurable || !build.NoControllerManager; hasCollector {
			afterCRDs = env.Cluster.Restart // The garbage collector then knows the CRDs.
		}
		if err := env.Install(ctx, s.profile, afterCRDs); err != nil {
			return err
		}
	}
	reused := shared != nil && shared.nodes != nil && shared.nodes.Name == env.Name
	var namespace string
	if !reused && env.Can.Configurable {
		if namespace, err = crowd.Create(ctx, env, config.Crowd); err != nil {
			return err
		}
	}
	if err := b.startFleet(ctx, s.runner); err != nil {
		return err
	}
	if env.Can.Dedicated {
		if err := env.RestartSubject(ctx); err != nil {
			return err
		}
	}
	if reused {
		b.Bulk, shared.nodes.Mapping = shared.nodes, env.Mapping
	} else {
		b.Bulk = env.BulkCluster()
		b.Bulk.SharedNamespace = namespace
	}
	env.Defer(func() error {
		b.closeDriver()
		return nil
	})
	return nil
}

func (b *testbed) closeDriver() {
	if b.driver != nil {
		b.driver.Close()
		b.driver = nil
	}
}

// reset removes the last trial's objects, for which the subject's webhook may be needed, and starts the subject afresh.
func (b *testbed) reset(ctx context.Context) error {
	defer b.closeDriver()
	if !b.Can.Dedicated {
		return b.driver.DeleteAll(ctx)
	}
	if err := b.AwaitAdmission(ctx, progress.Silent()); err != nil {
		return err
	}
	if err := b.driver.DeleteAll(ctx); err != nil {
		return err
	}
	return b.RestartSubject(ctx)
}

// confirmObjects aborts the job if it has lost its lease or its objects on a shared cluster. It comes between a trial,
// which ended with trialErr, and the recording of its outcome.
func (b *testbed) confirmObjects(ctx context.Context, trialErr error) {
	if b.Can.Dedicated {
		return
	}
	if err := b.ConfirmOwnership(ctx); err != nil || b.driver == nil || usage.Is(trialErr) {
		return
	}
	err := b.driver.ConfirmObjects(ctx)
	if err == nil {
		return
	}
	if trialErr != nil && !errors.As(trialErr, new(testenv.SubjectFault)) { // It may be a write that failed, and the cause.
		err = fmt.Errorf("%w; %w", trialErr, err)
	}
	b.Attempt.Abort(err)
}

// startFleet runs the fleet outside this process, so that its CPU can be measured apart from that of the tap and the history.
func (b *testbed) startFleet(ctx context.Context, r *runner) (err error) {
	options := b.FleetOptions()
	// On a cluster that isn't configured for each variant, the same fleet serves them all.
	options.BindPods = !r.Scheduler && (!b.Can.Configurable || !b.config.RealScheduler)
	if r.FleetShards > 0 {
		b.shards, err = shards.Start(ctx, b.Environment, options, r.FleetShards, r.FleetImage)
		return err
	}
	kubeconfig := b.Cluster.Kubeconfig()
	command := proc.Command{Name: "the fleet", Role: fleet.Role, Args: fleet.Shard{Options: options, Kubeconfig: kubeconfig, Local: b.Can.Configurable}.Args()}
	if b.config.Kwok {
		command = r.kwok.Command(kubeconfig)
	}
	if !b.config.Stock {
		command.Env = append(command.Env, fleet.RuntimeEnv(max(1, about.Cores()/4))...)
		command.Background = true
	}
	command.Log = b.LogFile("fleet")
	if b.simulator, err = proc.Start(command); err != nil {
		return err
	}
	var stopping atomic.Bool
	b.Defer(func() error {
		stopping.Store(true)
		b.simulator.Stop()
		return nil
	})
	go func() {
		exit := b.simulator.Exit()
		if !stopping.Load() {
			b.Attempt.Abort(exit)
		}
	}()
	return nil
}

// readProcesses returns what the fleet and the control plane's components have used, by name.
func (b *testbed) readProcesses(ctx context.Context) (map[string]cluster.Usage, error) {
	processes, err := meter.ListProcesses()
	if err != nil {
		return nil, err
	}
	used, err := b.Cluster.Usage(ctx, processes)
	if err != nil {
		return nil, err
	}
	if b.shards != nil {
		used[trial.FleetProcess], err = b.shards.Read(ctx)
	} else {
		used[trial.FleetProcess] = cluster.UsageOf(processes.Descendants(b.simulator.GuardPID()))
	}
	return used, err
}
