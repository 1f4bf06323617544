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

// Metrics scrapes the first copy, at the address in its profile.
func (i *Installation) Metrics(ctx context.Context) ([]byte, error) {
	return i.Get(ctx, i.profile.Metrics)
}

// Get asks the first copy for a URL in which the profile's variables may stand.
func (i *Installation) Get(ctx context.Context, location string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	address, err := url.Parse(profile.Expand(location, i.profile.Environment(i.replicaVariables[0])))
	if err != nil {
		return nil, err
	}
	if i.pod != nil {
		query := map[string]string{}
		for key := range address.Query() {
			query[key] = address.Query().Get(key)
		}
		return i.client.CoreV1().Pods(i.pod.Namespace).ProxyGet(address.Scheme, i.newestPod, address.Port(), address.Path, query).DoRaw(ctx)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	// A subject's certificate is one that it has just made itself, and the request holds no secret.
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
