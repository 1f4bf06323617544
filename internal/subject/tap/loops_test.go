package tap

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/oracle/history"
)

func TestOnlyWritesThatNoPodExplainsAreALoop(t *testing.T) {
	const spare = 40
	create := func(resource history.Resource) history.Request {
		return history.Request{Verb: history.Create, Resource: resource}
	}
	change := history.Request{Verb: history.Patch, Resource: history.DaemonSets, UID: "ds"}
	for name, c := range map[string]struct {
		round   []history.Request
		gap     time.Duration
		changes bool
		loops   bool
	}{
		"revisions without end":    {round: []history.Request{create(history.Revisions)}, gap: time.Second, loops: true},
		"two objects for each pod": {round: []history.Request{create(history.Pods), create("secrets"), create("secrets")}},
		"events":                   {round: []history.Request{create("events.events.k8s.io")}},
		"refused creates":          {round: []history.Request{{Verb: history.Create, Resource: history.Revisions, Code: http.StatusForbidden}}},
		"another spec's namespace": {round: []history.Request{{Verb: history.Create, Resource: history.Revisions, Namespace: "other"}}},
		"changes without a break":  {round: []history.Request{change}, gap: 10 * time.Millisecond, changes: true, loops: true},
		"a change at each poll":    {round: []history.Request{change}, gap: 100 * time.Millisecond, changes: true},
		"writes with no effect":    {round: []history.Request{change}},
		"status writes for pods":   {round: []history.Request{create(history.Pods), change, change, change}, changes: true},
	} {
		var tap Tap
		var found []Loop
		tap.WatchForLoops([]string{""}, spare, func(loop Loop) { found = append(found, loop) })
		now, version := time.Now(), history.Version(1)
		for range 1000 {
			for _, r := range c.round {
				now = now.Add(c.gap)
				if c.changes {
					version++
				}
				r.Code, r.Answered, r.Version = max(r.Code, http.StatusOK), now, version
				tap.loops.add(&r)
			}
		}
		NewWithT(t).Expect(found).To(HaveLen(map[bool]int{true: 1}[c.loops]), name)
	}
}

func TestASubjectIsSilentOnlyWithoutAReason(t *testing.T) {
	g, started := NewWithT(t), time.Now().Add(-time.Hour)
	var tap Tap
	answer := func(ago time.Duration, resource history.Resource, code int) {
		tap.contact.beginRequest()
		tap.contact.addRequest(&history.Request{Verb: history.Create, Resource: resource, Code: code, Answered: time.Now().Add(-ago)}, &url.URL{})
	}
	answer(50*time.Minute, history.Revisions, http.StatusCreated)
	g.Expect(tap.Silence(started)).To(BeZero(), "it is still starting")
	answer(40*time.Minute, history.Pods, http.StatusCreated)
	answer(time.Minute, "leases.coordination.k8s.io", http.StatusCreated)
	g.Expect(tap.Silence(started)).To(BeNumerically(">=", 40*time.Minute))
	g.Expect(tap.Silence(time.Now())).To(BeZero(), "it has been restarted")
	answer(30*time.Minute, history.Pods, http.StatusForbidden)
	g.Expect(tap.Silence(started)).To(BeZero(), "it may be backing off")
	answer(20*time.Minute, history.Pods, http.StatusConflict)
	g.Expect(tap.Silence(started)).To(BeZero(), "it may be backing off from a conflict too")
	answer(20*time.Minute, history.Pods, http.StatusCreated)
	g.Expect(tap.Silence(started)).To(BeNumerically("~", 20*time.Minute, 5*time.Minute))
	tap.contact.beginRequest()
	g.Expect(tap.Silence(started)).To(BeZero(), "it waits for the API server")
}
