// Package progress displays long-running tasks: as a line that is redrawn on a terminal, and as plain lines elsewhere.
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

// heartbeatInterval is the longest that a task prints nothing when its output is not a terminal.
const heartbeatInterval = 10 * time.Second

// Task is a piece of work in progress. It is safe for concurrent use.
type Task struct {
	out   io.Writer
	title string
	began time.Time
	// lines receives the permanent lines while the task runs.
	lines       io.Writer
	stopDisplay func()
	heartbeat   *time.Ticker

	mu     sync.Mutex
	detail string
	// poll, if set, supplies the status line in place of detail.
	poll func() Status

	writeMu sync.Mutex
}

// Begin starts displaying a task on out, which may be nil.
func Begin(out io.Writer, format string, args ...any) *Task {
	if out == nil {
		out = io.Discard
	}
	t := &Task{out: out, lines: out, title: terminal.Sanitize(fmt.Sprintf(format, args...)), began: time.Now()}
	if terminal.IsInteractive(out) {
		t.startSpinner()
	} else {
		t.Println("• " + t.title)
		t.startHeartbeat()
	}
	return t
}

func (t *Task) startSpinner() {
	screen := mpb.New(mpb.WithOutput(terminal.Unwrap(t.out)))
	bar := screen.New(0, mpb.NopStyle(), mpb.BarRemoveOnComplete(), mpb.PrependDecorators(
		decor.Spinner(nil),
		decor.Any(func(decor.Statistics) string { return " " + t.statusLine() }),
	))
	t.lines = screen
	t.stopDisplay = func() {
		bar.SetTotal(-1, true)
		screen.Wait()
	}
}

func (t *Task) startHeartbeat() {
	t.heartbeat = time.NewTicker(heartbeatInterval)
	stop := make(chan struct{})
	go func() {
		for {
			select {
			case <-t.heartbeat.C:
				t.Println("  " + t.statusLine())
			case <-stop:
				return
			}
		}
	}()
	t.stopDisplay = func() { stop <- struct{}{} } // The send waits for a line that is being printed.
}

func (t *Task) statusLine() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := t.title
	if t.poll != nil {
		return text + " " + t.poll().text(terminal.IsInteractive(t.out))
	}
	if t.detail != "" {
		text += ": " + t.detail
	}
	return fmt.Sprintf("%s (%v)", text, time.Since(t.began).Round(time.Second))
}

// SetDetail sets the text that follows the task's title.
func (t *Task) SetDetail(format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.detail = terminal.Sanitize(fmt.Sprintf(format, args...))
}

// Status is the progress of a task: the fraction that is done, the estimated time remaining and the current phase.
type Status struct {
	Fraction  float64
	Remaining time.Duration
	Phase     string
}

func (s Status) text(withBar bool) string {
	const width = 20
	if s.Remaining == 0 { // It is unknown.
		return terminal.Sanitize(s.Phase)
	}
	text := fmt.Sprintf("%.0f%%, about %v left: %s", 100*s.Fraction, s.Remaining.Round(time.Second), terminal.Sanitize(s.Phase))
	if !withBar {
		return text
	}
	return fmt.Sprintf("[%-*s] %s", width, strings.Repeat("=", min(width, max(0, int(s.Fraction*width)))), text)
}

// Track gives the task a progress bar. poll is called whenever the bar is drawn.
func (t *Task) Track(poll func() Status) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.poll = poll
}

// Println writes a permanent line above the task's status line.
func (t *Task) Println(line string) {
	t.writeMu.Lock()
	defer t.writeMu.Unlock()
	if t.heartbeat != nil {
		t.heartbeat.Reset(heartbeatInterval)
	}
	fmt.Fprintln(t.lines, secret.Mask(line))
}

// Writer returns the writer for nested tasks. It indents their lines and prints them as Println does.
func (t *Task) Writer() io.Writer { return lineWriter{t} }

type lineWriter struct{ *Task }

func (w lineWriter) Write(line []byte) (int, error) {
	w.Println("  " + strings.TrimSuffix(string(line), "\n"))
	return len(line), nil
}

// End finishes the task with a check mark, or with a cross if err is not nil.
func (t *Task) End(err error) {
	t.stopDisplay()
	paint := terminal.PainterFor(t.out)
	mark := paint.Paint(terminal.Green, "✓")
	if err != nil {
		mark = paint.Paint(terminal.Red, "✗")
	}
	fmt.Fprintf(t.out, "%s %s (%.1fs)\n", mark, t.title, time.Since(t.began).Seconds())
}

// Note writes a remark between tasks on out, which may be nil.
func Note(out io.Writer, format string, args ...any) {
	if out != nil {
		fmt.Fprintln(out, "note: "+terminal.Sanitize(fmt.Sprintf(format, args...)))
	}
}

// Silent returns a task that displays nothing, and that need not be ended.
func Silent() *Task { return &Task{out: io.Discard, lines: io.Discard, stopDisplay: func() {}} }

// Do runs a function as one task.
func Do(out io.Writer, title string, do func() error) error {
	task := Begin(out, "%s", title)
	err := do()
	task.End(err)
	return err
}
