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
	maxRetryAfter  = time.Minute
)

// download gets the official release, or a mirror of it, and checks each file against its published checksum.
type download struct {
	base string
	// idleTimeout is how long a transfer may go without a byte.
	idleTimeout time.Duration
	// backoff is the delay before each retry. The next source may be a long build, which a transient failure must not trigger.
	backoff []time.Duration
}

func newDownload() download {
	return download{
		base:        strings.TrimRight(cmp.Or(os.Getenv(mirrorVariable), officialURL), "/"),
		idleTimeout: 30 * time.Second,
		backoff:     []time.Duration{time.Second / 2, time.Second, 2 * time.Second, 4 * time.Second},
	}
}

func (d download) Location() (string, error) {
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

func (d download) List(ctx context.Context, series Release, _ string) ([]Release, error) {
	newest, err := d.firstWord(ctx, fmt.Sprintf("/stable-%d.%d.txt", series.Major, series.Minor))
	return exactReleases([]string{newest}), err
}

func (d download) Check(ctx context.Context, release Release, _ string) error {
	_, err := d.firstWord(ctx, binaryPath(release, APIServer)+".sha256")
	return err
}

func (d download) Fetch(ctx context.Context, request fetchRequest) error {
	for _, name := range request.bundle.names {
		if err := d.fetchBinary(ctx, request, name); err != nil {
			// The release exists, so a file that is missing from it must not read as errReleaseNotFound.
			return fmt.Errorf("%s: %s", name, err.Error())
		}
	}
	return nil
}

func (d download) fetchBinary(ctx context.Context, request fetchRequest, name string) error {
	want, err := d.firstWord(ctx, binaryPath(request.release, name)+".sha256")
	if err != nil {
		return err
	}
	path := filepath.Join(request.bin, name)
	err = d.retry(ctx, func() error {
		file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o755)
		if err != nil {
			return err
		}
		err = d.get(ctx, binaryPath(request.release, name), file, func(done, total int64) error {
			request.task.SetDetail("%s, %d of %d MiB", name, done>>20, max(done, total)>>20)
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

// firstWord downloads and returns the first word of a small text file.
func (d download) firstWord(ctx context.Context, path string) (string, error) {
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
	if words := strings.Fields(text.String()); len(words) > 0 {
		return words[0], nil
	}
	return "", fmt.Errorf("%s is empty", path)
}

// transientError is a failure that is worth a retry.
type transientError struct {
	error
	// retryAfter is how long the server asks its clients to wait.
	retryAfter time.Duration
}

// retry calls try until it returns anything but a transientError, or the delays of the backoff are used up.
func (d download) retry(ctx context.Context, try func() error) error {
	for _, delay := range d.backoff {
		err := try()
		failure, ok := errors.AsType[transientError](err)
		if !ok {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(max(delay, min(failure.retryAfter, maxRetryAfter))):
		}
	}
	return try()
}

// statusError returns nil for a 200 response, and otherwise an error whose type tells whether to retry.
func statusError(response *http.Response, address string) error {
	err := fmt.Errorf("%s: %s", address, response.Status)
	switch code := response.StatusCode; {
	case code == http.StatusOK:
		return nil
	case code == http.StatusNotFound:
		return errReleaseNotFound
	case code == http.StatusRequestTimeout || code == http.StatusTooManyRequests || code >= http.StatusInternalServerError:
		seconds, _ := strconv.Atoi(response.Header.Get("Retry-After")) // Without a number, the usual delay applies.
		return transientError{err, time.Duration(seconds) * time.Second}
	}
	return err
}

func (d download) get(ctx context.Context, path string, to io.Writer, onProgress func(done, total int64) error) error {
	redacted, err := d.Location()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(d.idleTimeout, func() { cancel(fmt.Errorf("no data from %s for %v", redacted, d.idleTimeout)) })
	defer watchdog.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, d.base+path, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if lookup, ok := errors.AsType[*net.DNSError](err); ok && lookup.IsNotFound {
		return err
	} else if err != nil {
		return transientError{error: cmp.Or(context.Cause(ctx), err)}
	}
	defer response.Body.Close()
	if err := statusError(response, redacted+path); err != nil {
		return err
	}
	buffer := make([]byte, 256<<10)
	for done := int64(0); ; {
		n, readErr := response.Body.Read(buffer)
		watchdog.Reset(d.idleTimeout)
		done += int64(n)
		if _, err := to.Write(buffer[:n]); err != nil {
			return err
		}
		if err := onProgress(done, response.ContentLength); err != nil || errors.Is(readErr, io.EOF) {
			return err
		}
		if readErr != nil {
			return transientError{error: fmt.Errorf("cut off after %d bytes: %w", done, cmp.Or(context.Cause(ctx), readErr))}
		}
	}
}
