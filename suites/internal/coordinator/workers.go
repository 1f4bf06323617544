package coordinator

import (
	"context"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/link"
	"github.com/rollcall/rollcall/suites/internal/worker"
)

// specsPerWorker bounds what the specs of a long run can leave behind in one worker's memory.
const specsPerWorker = 30

// workerPool hands specs to worker processes. It uses a worker again, since starting one costs as much CPU as a short spec.
type workerPool struct {
	// log is for what the workers print outside a spec, such as a crash.
	log string

	mu   sync.Mutex
	idle []*workerProcess
}

type workerProcess struct {
	*proc.Process
	link  *link.Server
	specs int
}

// serve has a worker run the service's spec, and answers it until it has finished. It returns an error if there is no result.
func (p *workerPool) serve(ctx context.Context, s *service) error {
	w, err := p.take()
	if err != nil {
		return err
	}
	if err := w.link.Assign(s); err != nil {
		w.stop()
		return err
	}
	w.specs++
	select {
	case <-s.finished:
	case <-w.Done():
	case <-ctx.Done():
	}
	result := s.result.Load()
	if ctx.Err() != nil || result == nil || result.Outcome == results.Error || w.specs == specsPerWorker {
		w.stop()
		return w.Exit()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, w)
	return nil
}

// take returns an idle worker that is still alive, or else a new one.
func (p *workerPool) take() (*workerProcess, error) {
	for w := p.takeIdle(); w != nil; w = p.takeIdle() {
		select {
		case <-w.Done():
			w.stop()
		default:
			return w, nil
		}
	}
	server, ends, err := link.Serve()
	if err != nil {
		return nil, err
	}
	process, err := proc.Start(proc.Command{
		Name: "the spec's worker", Role: worker.Role, Log: p.log, Files: ends,
		// A worker does one thing at a time. Early collections and idle threads only cost CPU.
		Env: []string{"GOGC=400", "GOMAXPROCS=1"},
		// On SIGTERM it saves its history.
		GracePeriod: 2 * time.Second,
	})
	for _, end := range ends {
		end.Close()
	}
	return &workerProcess{Process: process, link: server}, err
}

func (p *workerPool) takeIdle() *workerProcess {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	w := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return w
}

// stopIdle ends the workers that have no spec.
func (p *workerPool) stopIdle() {
	var stopping sync.WaitGroup
	for w := p.takeIdle(); w != nil; w = p.takeIdle() {
		stopping.Go(w.stop)
	}
	stopping.Wait()
}

func (w *workerProcess) stop() {
	w.link.Dismiss()
	w.Stop()
}
