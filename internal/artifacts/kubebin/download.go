package kubebin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"
)

const (
	mirrorVariable = "ROLLCALL_DOWNLOAD_URL"
	officialURL    = "https://dl.k8s.io/release"
)

// download gets the official release, or a mirror of it, and checks each file against its published checksum.
type download struct {
	base string
	// stall is how long a transfer may go without a byte.
	stall time.Duration
	// pauses are the waits between tries. The next source may be a long build, so a passing failure must not lead there.
	pauses []time.Duration
}

func newDownload() download {
	return download{
		base:   strings.TrimRight(cmp.Or(os.Getenv(mirrorVariable), officialURL), "/"),
		stall:  30 * time.Second,
		pauses: []time.Duration{time.Second / 2, time.Second, 2 * time.Second, 4 * time.Second},
	}
}

func (download) Name() string  { return downloadName }
func (download) Title() string { return "the release download" }

func (d download) Through() (string, error) {
	if runtime.GOOS != "linux" {
		return "", errors.New("server binaries are released for Linux only")
	}
	base, err := url.Parse(d.base)
	if err != nil {
		return "", fmt.Errorf("%s is not a URL", mirrorVariable)
	}
	return base.Redacted(), nil
}

func binaryPath(release Release, name string) string {
	return fmt.Sprintf("/%v/bin/%s/%s/%s", release, runtime.GOOS, runtime.GOARCH, name)
}

func (d download) Offers(ctx context.Context, series Release, _ string) ([]Release, error) {
	newest, err := d.word(ctx, fmt.Sprintf("/stable-%d.%d.txt", series.Major, series.Minor))
	return exactReleases([]string{newest}), err
}

func (d download) Has(ctx context.Context, release Release, _ string) error {
	_, err := d.word(ctx, binaryPath(release, APIServer)+".sha256")
	return err
}

func (d download) Fetch(ctx context.Context, o order) error {
	for _, name := range o.kit.names {
		if err := d.fetchOne(ctx, o, name); err != nil {
			// The release exists, so a file that is missing from it must not read as errNotThere.
			return fmt.Errorf("%s: %s", name, err.Error())
		}
	}
	return nil
}

func (d download) fetchOne(ctx context.Context, o order, name string) error {
	want, err := d.word(ctx, binaryPath(o.release, name)+".sha256")
	if err != nil {
		return err
	}
	path := filepath.Join(o.bin, name)
	err = d.retry(ctx, func() error {
		file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o755)
		if err != nil {
			return err
		}
		err = d.get(ctx, binaryPath(o.release, name), file, func(done, total int64) error {
			o.step.Detail("%s, %d of %d MiB", name, done>>20, max(done, total)>>20)
			return nil
		})
		return errors.Join(err, file.Close())
	})
	if err != nil {
		return err
	}
	got, err := SHA256(path)
	if err == nil && !strings.EqualFold(got, want) {
		return fmt.Errorf("its checksum is %s, but the published one is %s", got, want)
	}
	return err
}

// word returns the first word of a small text file.
func (d download) word(ctx context.Context, path string) (string, error) {
	var text strings.Builder
	err := d.retry(ctx, func() error {
		text.Reset()
		return d.get(ctx, path, &text, func(done, _ int64) error {
			if done > 4096 {
				return fmt.Errorf("%s is not the short text file that was expected", path)
			}
			return nil
		})
	})
	if err != nil {
		return "", err
	}
	for word := range strings.FieldsSeq(text.String()) {
		return word, nil
	}
	return "", fmt.Errorf("%s is empty", path)
}

// transient marks a failure that another try may not meet.
type transient struct {
	error
	// retryAfter is how long the server asks its clients to wait.
	retryAfter time.Duration
}

// maxRetryAfter bounds the wait that a server may ask for.
const maxRetryAfter = time.Minute

// retry calls try again after each transient failure, until the pauses are used up.
func (d download) retry(ctx context.Context, try func() error) error {
	for _, pause := range d.pauses {
		err := try()
		var failure transient
		if !errors.As(err, &failure) {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(max(pause, min(failure.retryAfter, maxRetryAfter))):
		}
	}
	return try()
}

// statusError is nil for a response that has the file.
func statusError(response *http.Response, address string) error {
	err := fmt.Errorf("%s: %s", address, response.Status)
	switch code := response.StatusCode; {
	case code == http.StatusOK:
		return nil
	case code == http.StatusNotFound:
		return errNotThere
	case code == http.StatusRequestTimeout || code == http.StatusTooManyRequests || code >= http.StatusInternalServerError:
		seconds, _ := strconv.Atoi(response.Header.Get("Retry-After")) // Without a number, the usual pause applies.
		return transient{err, time.Duration(seconds) * time.Second}
	}
	return err
}

func (d download) get(ctx context.Context, path string, to io.Writer, advanced func(done, total int64) error) error {
	shown, err := d.Through()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(d.stall, func() { cancel(fmt.Errorf("no data from %s for %v", shown, d.stall)) })
	defer watchdog.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, d.base+path, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if lookup := new(net.DNSError); errors.As(err, &lookup) && lookup.IsNotFound {
		return err
	} else if err != nil {
		return transient{error: cmp.Or(context.Cause(ctx), err)}
	}
	defer response.Body.Close()
	if err := statusError(response, shown+path); err != nil {
		return err
	}
	buffer := make([]byte, 256<<10)
	for done := int64(0); ; {
		n, readErr := response.Body.Read(buffer)
		watchdog.Reset(d.stall)
		done += int64(n)
		if _, err := to.Write(buffer[:n]); err != nil {
			return err
		}
		if err := advanced(done, response.ContentLength); err != nil || errors.Is(readErr, io.EOF) {
			return err
		}
		if readErr != nil {
			return transient{error: fmt.Errorf("cut off after %d bytes: %w", done, cmp.Or(context.Cause(ctx), readErr))}
		}
	}
}
