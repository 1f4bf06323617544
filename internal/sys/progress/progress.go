// Package progress shows long steps: as a line that is redrawn on a terminal, and as plain lines elsewhere.
package progress

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/rollcall/rollcall/internal/sys/secret"
	"github.com/rollcall/rollcall/internal/sys/terminal"
)

// heartbeat is how long a step stays silent in a log.
const heartbeat = 10 * time.Second

// Step is a piece of work under way. Its methods may be called from any goroutine.
type Step struct {
	out   io.Writer
	title string
	began time.Time
	// lines is where whole lines go while the step runs.
	lines io.Writer
	erase func()

	mu     sync.Mutex
	detail string
	// gauge, if set, is asked for the detail and the bar.
	gauge func() Reading

	writing sync.Mutex
	spoke   time.Time
}

// Begin announces a step on out, which may be nil.
func Begin(out io.Writer, format string, args ...any) *Step {
	if out == nil {
		out = io.Discard
	}
	s := &Step{out: out, lines: out, title: terminal.Plain(fmt.Sprintf(format, args...)), began: time.Now()}
	if terminal.Is(out) {
		s.spin()
	} else {
		s.Println("• " + s.title)
		s.beat()
	}
	return s
}

func (s *Step) spin() {
	screen := mpb.New(mpb.WithOutput(terminal.Bare(s.out)))
	bar := screen.New(0, mpb.NopStyle(), mpb.BarRemoveOnComplete(), mpb.PrependDecorators(
		decor.Spinner(nil),
		decor.Any(func(decor.Statistics) string { return " " + s.status() }),
	))
	s.lines = screen
	s.erase = func() {
		bar.SetTotal(-1, true)
		screen.Wait()
	}
}

func (s *Step) beat() {
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			s.writing.Lock()
			due := time.Until(s.spoke.Add(heartbeat))
			s.writing.Unlock()
			if due <= 0 {
				s.Println("  " + s.status())
				continue
			}
			select {
			case <-stop:
				return
			case <-time.After(due):
			}
		}
	}()
	s.erase = func() {
		close(stop)
		<-stopped
	}
}

func (s *Step) status() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	text := s.title
	if s.gauge != nil {
		return text + " " + s.gauge().text(terminal.Is(s.out))
	}
	if s.detail != "" {
		text += ": " + s.detail
	}
	return fmt.Sprintf("%s (%v)", text, time.Since(s.began).Round(time.Second))
}

// Detail says how far the step has come.
func (s *Step) Detail(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.detail = terminal.Plain(fmt.Sprintf(format, args...))
}

// Reading is how far a long step has come.
type Reading struct {
	Share float64
	Left  time.Duration
	Phase string
}

func (r Reading) text(drawn bool) string {
	const width = 20
	text := fmt.Sprintf("%.0f%%, about %v left: %s", 100*r.Share, r.Left.Round(time.Second), terminal.Plain(r.Phase))
	if full := min(width, max(0, int(r.Share*width))); drawn {
		return "[" + strings.Repeat("=", full) + strings.Repeat(" ", width-full) + "] " + text
	}
	return text
}

// Track gives the step a bar, which reads the gauge whenever it is drawn.
func (s *Step) Track(gauge func() Reading) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gauge = gauge
}

// Println writes a line that stays.
func (s *Step) Println(line string) {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.spoke = time.Now()
	fmt.Fprintln(s.lines, secret.Mask(line))
}

// Lines is a writer for steps within this one, whose lines stay.
func (s *Step) Lines() io.Writer { return lineWriter{s} }

type lineWriter struct{ *Step }

func (w lineWriter) Write(line []byte) (int, error) {
	w.Println("  " + strings.TrimSuffix(string(line), "\n"))
	return len(line), nil
}

// End closes the step with a tick, or with a cross if err is not nil.
func (s *Step) End(err error) {
	s.erase()
	paint := terminal.PainterFor(s.out)
	mark := paint.Paint(terminal.Green, "✓")
	if err != nil {
		mark = paint.Paint(terminal.Red, "✗")
	}
	fmt.Fprintf(s.out, "%s %s (%.1fs)\n", mark, s.title, time.Since(s.began).Seconds())
}

// Note writes a remark between steps on out, which may be nil.
func Note(out io.Writer, format string, args ...any) {
	if out != nil {
		fmt.Fprintln(out, "note: "+terminal.Plain(fmt.Sprintf(format, args...)))
	}
}

// Silent is a step that shows nothing, and needn't be ended.
func Silent() *Step { return &Step{out: io.Discard, lines: io.Discard, erase: func() {}} }

// Do runs a function as one step.
func Do(out io.Writer, title string, do func() error) error {
	step := Begin(out, "%s", title)
	err := do()
	step.End(err)
	return err
}
