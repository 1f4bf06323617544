package runner

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/rollcall/rollcall/bench/internal/kwok"
	"github.com/rollcall/rollcall/bench/internal/shards"
	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/cluster/controlplane"
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/sim/fleet"
	"github.com/rollcall/rollcall/internal/subject/launch"
	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/internal/sys/proc/meter"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/testenv"
)

// venue is a cluster with its fleet and the subject.
type venue struct {
	trial.Testbed
	setting trial.Setting
	// attempt lasts until a pause, and life with it.
	attempt *testenv.Attempt
	life    context.Context
	// folder is the subfolder for the cluster's logs and its history.
	folder string
	// rig is that of the last trial, whose objects stay until another needs the cluster.
	rig *bulk.Driver
	// simulator is the fleet's process or kwok's. shards takes its place if the fleet runs in pods.
	simulator *proc.Process
	shards    *shards.Shards
}

// open starts a cluster for the trial of that name, and for those after it that can share it.
func (s *side) open(ctx context.Context, name string, setting trial.Setting) error {
	r := s.run
	// Only a garbage collector can remove what stands between a workload and its pods.
	build := controlplane.Build{NoScheduler: !setting.Scheduler, NoSupport: s.profile.Mapping.Through == nil, Tuning: controlplane.Fast}
	if setting.Stock {
		build.Tuning = controlplane.Stock
	}
	ctx, attempt := r.attempts.Begin(ctx, r.abort)
	folder := filepath.Join(attempt.Folder, name+"-cluster")
	options := testenv.Options{Logs: filepath.Join(s.folder.Logs(), folder), Abort: attempt.Abort, Build: build, Untapped: setting.Untapped}
	if r.Cluster != testenv.Local {
		options.Progress = r.step.Lines()
	}
	v := &venue{Testbed: trial.Testbed{Environment: s.plan.NewEnvironment(options), Profile: s.profile, Sharded: r.FleetShards > 1}, setting: setting, attempt: attempt, life: ctx, folder: folder}
	s.venue, v.Others = v, v.readOthers
	if err := v.Open(ctx); err != nil {
		return err
	}
	if v.Kind != nil {
		v.DescribeKind(s.report)
	}
	if s.plan.Guest == nil {
		var afterCRDs func(context.Context) error
		if v.Kind != nil || !build.NoSupport {
			afterCRDs = v.Cluster.Restart // The garbage collector then knows them.
		}
		if err := v.Install(ctx, s.profile, afterCRDs); err != nil {
			return err
		}
		s.report.Subject.SHA256 = cmp.Or(v.ImageID, s.report.Subject.SHA256)
	}
	if err := s.startFleet(ctx); err != nil {
		return err
	}
	if err := v.startSubject(ctx); err != nil {
		return err
	}
	v.Site = v.Environment.Site()
	v.Site.Topology = s.plan.Footprint.Topology
	v.Defer(func() error { v.dropRig(); return nil })
	return nil
}

func (v *venue) startSubject(ctx context.Context) error {
	if v.Cluster == nil {
		return nil
	}
	v.Replicas.KillAll()
	if err := v.Replicas.Start(ctx, launch.Replica{}); err != nil {
		return err
	}
	return v.AwaitAdmission(ctx, progress.Silent())
}

func (v *venue) dropRig() {
	if v.rig != nil {
		v.rig.Close()
		v.rig = nil
	}
}

// reset removes the last trial's objects, for which the subject's webhook may be needed, and starts the subject afresh.
func (v *venue) reset(ctx context.Context) error {
	defer v.dropRig()
	if v.Cluster != nil {
		if err := v.AwaitAdmission(ctx, progress.Silent()); err != nil {
			return err
		}
	}
	if err := v.rig.Clear(ctx); err != nil {
		return err
	}
	return v.startSubject(ctx)
}

// nodeName gives each shard a range of the nodes.
func (v *venue) nodeName(index, nodes, count int) string {
	return fmt.Sprintf("%snode-%05d", shards.Prefix(v.Name, min(index, nodes-1)*count/nodes), index)
}

func (s *side) startFleet(ctx context.Context) (err error) {
	r, v := s.run, s.venue
	options := v.FleetOptions()
	// On another cluster than the local one, the same fleet serves all variants.
	options.Binds = !r.Scheduler && (v.Local == nil || !v.setting.Scheduler)
	if r.FleetShards > 0 {
		v.shards, err = shards.Start(ctx, v.Environment, options, r.FleetShards, r.FleetImage)
		return err
	}
	command := proc.Command{Name: "the fleet", Role: fleet.Role, Args: fleet.Shard{Options: options, Kubeconfig: v.Kubeconfig}.Args()}
	if v.setting.Kwok {
		command = kwok.Command(s.kwok, s.kwokStages, v.Kubeconfig)
	}
	if !v.setting.Stock {
		command.Env = append(command.Env, fleet.Environment(max(1, runtime.GOMAXPROCS(0)/4))...)
	}
	command.Log = v.LogFile("fleet")
	if v.simulator, err = proc.Start(command); err != nil {
		return err
	}
	var retired atomic.Bool
	v.Defer(func() error { retired.Store(true); v.simulator.Stop(); return nil })
	go func() {
		if exit := v.simulator.Exit(); !retired.Load() {
			v.attempt.Abort(exit)
		}
	}()
	return nil
}

func (v *venue) readOthers(ctx context.Context) (readings map[string]trial.Reading, err error) {
	readings = map[string]trial.Reading{}
	heads := map[string]int{}
	if v.Local != nil {
		heads = v.Local.Processes()
	} else if v.Kind != nil {
		if readings[kubebin.APIServer], err = v.readAPIServer(ctx); err != nil {
			return nil, err
		}
	}
	if v.shards == nil {
		heads[trial.Fleet] = v.simulator.Head()
	} else if readings[trial.Fleet], err = v.shards.Read(ctx); err != nil {
		return nil, err
	}
	table, err := meter.Look()
	for name, head := range heads {
		readings[name] = trial.Reading{CPU: table.Family(head).CPU(), Memory: table.Family(head).Memory()}
	}
	return readings, err
}

// readAPIServer asks the server itself, which may be in a virtual machine.
func (v *venue) readAPIServer(ctx context.Context) (reading trial.Reading, _ error) {
	text, err := v.Client.Discovery().RESTClient().Get().AbsPath("/metrics").SetHeader("Accept", "text/plain").DoRaw(ctx)
	if err != nil {
		return reading, fmt.Errorf("reading the API server's metrics: %w", err)
	}
	_, value, _ := bytes.Cut(text, []byte("\nprocess_cpu_seconds_total "))
	var seconds float64
	if _, err := fmt.Fscan(bytes.NewReader(value), &seconds); err != nil {
		return reading, fmt.Errorf("reading the API server's CPU time: %w", err)
	}
	return trial.Reading{CPU: time.Duration(seconds * float64(time.Second))}, nil
}
