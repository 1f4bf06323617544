package telemetry

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus/push"

	"github.com/rollcall/rollcall/internal/sys/secret"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/results"
)

// Gateway is the address of a Prometheus Pushgateway. Pushing to the zero value does nothing.
type Gateway struct{ address *url.URL }

// ParseGateway parses a Pushgateway's URL, or "" for none. Credentials in the URL are used for basic auth, and never printed.
func ParseGateway(text string) (Gateway, error) {
	if text == "" {
		return Gateway{}, nil
	}
	address, err := url.Parse(text)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return Gateway{}, usage.Errorf("--pushgateway takes a URL such as http://127.0.0.1:9091")
	}
	return Gateway{address}, nil
}

// Push replaces the gateway's metrics for the job rollcall and the report's subject.
func (g Gateway) Push(ctx context.Context, r *results.Report) error {
	if g.address == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	withoutUser := *g.address
	withoutUser.User = nil
	instance := strings.ToValidUTF8(secret.Mask(r.Subject.Title()), "\ufffd")
	pusher := push.New(withoutUser.String(), "rollcall").Grouping("instance", instance).Gatherer(reportMetrics(r))
	if user := g.address.User; user != nil {
		password, _ := user.Password()
		pusher.BasicAuth(user.Username(), password)
	}
	if err := pusher.PushContext(ctx); err != nil {
		return fmt.Errorf("the results are saved in %s, but can't be pushed to %s: %w", r.Dir, &withoutUser, err)
	}
	return nil
}
