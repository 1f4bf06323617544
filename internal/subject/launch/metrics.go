package launch

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/rollcall/rollcall/internal/subject/profile"
)

const maxResponseBytes = 64 << 20

// ScrapeMetrics scrapes the first replica, at the metrics URL of its profile.
func (i *Installation) ScrapeMetrics(ctx context.Context) ([]byte, error) {
	return i.Get(ctx, i.profile.Metrics)
}

// Get sends an HTTP GET to the first replica, and returns the body. location is a URL that may refer to the profile's variables.
func (i *Installation) Get(ctx context.Context, location string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	address, err := url.Parse(profile.Expand(location, i.environment(Replica{})))
	if err != nil {
		return nil, err
	}
	if i.pod != nil {
		query := map[string]string{}
		for key, values := range address.Query() {
			query[key] = values[0]
		}
		return i.client.CoreV1().Pods(i.pod.Namespace).ProxyGet(address.Scheme, i.newestPod, address.Port(), address.Path, query).DoRaw(ctx)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	// A subject's certificate is self-signed and new, and the request holds no secret.
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %s", address.Redacted(), response.Status)
	}
	return io.ReadAll(io.LimitReader(response.Body, maxResponseBytes))
}
