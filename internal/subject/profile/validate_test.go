package profile

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestWritesAreReadAndChecked(t *testing.T) {
	const start = "name: a\ncommand: [b]\nwrites:\n- resource: widgets.example.com\n"
	g := NewWithT(t)
	g.Expect(Parse("p", []byte(start+"- {resource: configmaps, namespace: own, name: 'a:b'}"), nil)).
		To(HaveField("Writes", Equal([]Write{{Resource: "widgets.example.com"}, {"configmaps", "own", "a:b"}})))
	for item, want := range map[string]string{
		"{name: a}":                          "p:5: resource must be a plural",
		"{resource: ConfigMap}":              "p:5: resource must be a plural",
		"{resource: '*'}":                    "p:5: resource must be a plural",
		"{resource: pods, namespace: '*'}":   `p:5: "*" is not the name of a namespace`,
		"resource: pods\n  name: default/me": `p:6: "default/me" is not the name of an object`,
	} {
		g.Expect(Parse("p", []byte(start+"- "+item), nil)).Error().To(MatchError(HavePrefix(want)), item)
	}
}

func TestSettingsAndVariablesAreValidated(t *testing.T) {
	for text, want := range map[string]string{
		"qps: -1":                       "p:3: qps can't be negative",
		"bench:\n  metrics: localhost":  "p:4: metrics must be a URL, such as http://127.0.0.1:$(METRICS_PORT)/metrics",
		"bench:\n  pprof: localhost":    "p:4: pprof must be a URL, such as http://127.0.0.1:$(METRICS_PORT)/debug/pprof",
		"env: {A: b}\nports:\n- B\n- B": "p:6: the variable B is set already",
		"ports: [HOST_IP]":              "p:3: the variable HOST_IP is set already",
		"env:\n  A: b\n  a-b: c":        `p:5: "a-b" is not the name of a variable`,
	} {
		NewWithT(t).Expect(Parse("p", []byte("name: a\ncommand: [b]\n"+text), nil)).Error().To(MatchError(HavePrefix(want)), text)
	}
}
