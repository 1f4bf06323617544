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
