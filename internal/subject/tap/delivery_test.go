package tap

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/oracle/history"
)

func TestACompressedWatchIsDecoded(t *testing.T) {
	g := NewWithT(t)
	var body bytes.Buffer
	compressed := gzip.NewWriter(&body)
	g.Expect(io.WriteString(compressed, `{"type": "ADDED", "object": {"kind": "Pod", "metadata": {"resourceVersion": "7"}}}
		{"type": "DELETED", "object": {"kind": "Pod", "metadata": {"resourceVersion": "9"}}}`)).Error().To(Succeed())
	g.Expect(compressed.Close()).To(Succeed())
	var versions []history.Version
	header := http.Header{"Content-Type": {"application/json"}, "Content-Encoding": {"gzip"}}
	g.Expect(decodeVersions(&body, header, func(v history.Version) { versions = append(versions, v) })).To(MatchError(io.EOF))
	g.Expect(versions).To(Equal([]history.Version{7, 9}))
}

func TestDeliveryWaitsForEveryUnfilteredWatch(t *testing.T) {
	for name, c := range map[string]struct {
		watches []*watchWriter
		want    bool
	}{
		"no watch":                   {nil, false},
		"a filtered one lags":        {[]*watchWriter{{delivered: 5}, {delivered: 4}}, true},
		"every filtered one lags":    {[]*watchWriter{{delivered: 4}, {delivered: 4}}, false},
		"an unfiltered one lags":     {[]*watchWriter{{delivered: 5}, {delivered: 4, unfiltered: true}}, false},
		"the unfiltered one is past": {[]*watchWriter{{delivered: 6, unfiltered: true}}, true},
	} {
		tap := &Tap{watches: map[history.Resource]*watchState{}}
		tap.changed.L = &tap.faultsMu
		for _, w := range c.watches {
			tap.watchStateLocked(history.Pods).open[w] = nil
		}
		ctx := t.Context()
		if !c.want {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, 20*time.Millisecond)
			t.Cleanup(cancel)
		}
		NewWithT(t).Expect(tap.AwaitDelivery(ctx, history.Pods, 5)).To(Equal(c.want), name)
	}
}
