package profile

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/sys/generated"
	"github.com/rollcall/rollcall/internal/sys/yamlfile"
)

const schemaFile = "../../../docs/profile.schema.json"

func enum[Name ~string](list []Name) *jsonschema.Schema {
	s := &jsonschema.Schema{}
	for _, name := range list {
		s.Enum = append(s.Enum, string(name))
	}
	return s
}

func generatedSchema(g Gomega) *jsonschema.Schema {
	// Load takes a number or a boolean for a text.
	scalar := &jsonschema.Schema{Types: []string{"string", "number", "boolean"}}
	s, err := jsonschema.For[File](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[json.RawMessage]():     {Type: "object"},
		reflect.TypeFor[workload.Capability](): enum(workload.Capabilities()),
		reflect.TypeFor[workload.Path]():       {Types: []string{"string", "null"}},
		reflect.TypeFor[string]():              scalar,
	}})
	g.Expect(err).NotTo(HaveOccurred())
	s.Schema, s.Title = "https://json-schema.org/draft/2020-12/schema", "rollcall profile"
	s.AnyOf = []*jsonschema.Schema{{Required: []string{"name", "command"}}, {Required: []string{"name", "image"}}, {Required: []string{"extends"}}}
	s.Properties["workload"].Properties["fields"].PropertyNames = enum(workload.SpecFields())
	s.Properties["workload"].Properties["status"].PropertyNames = enum(workload.StatusFields())
	return s
}

func TestThePublishedSchemaIsCurrent(t *testing.T) {
	g := NewWithT(t)
	text, err := json.MarshalIndent(generatedSchema(g), "", "  ")
	g.Expect(err).NotTo(HaveOccurred())
	generated.File(t, schemaFile, string(text)+"\n")
}

func TestTheSchemaAgreesWithLoad(t *testing.T) {
	g := NewWithT(t)
	resolved, err := generatedSchema(g).Resolve(nil)
	g.Expect(err).NotTo(HaveOccurred())
	validate := func(text []byte) error {
		documents, err := yamlfile.Parse("profile", text)
		g.Expect(err).NotTo(HaveOccurred())
		asJSON, err := documents[0].JSON()
		g.Expect(err).NotTo(HaveOccurred())
		var content any
		g.Expect(json.Unmarshal(asJSON, &content)).To(Succeed())
		return resolved.Validate(content)
	}
	builtIn, err := filepath.Glob("../../../fixtures/profiles/*.yaml")
	g.Expect(builtIn, err).To(HaveLen(3))
	for _, path := range append(builtIn, "testdata/v1/profile.yaml") {
		text, err := os.ReadFile(path)
		g.Expect(validate(text), err).To(Succeed(), path)
	}
	for _, text := range []string{"name: a", "{name: a, comand: [b]}", "{name: a, command: b}", "{name: a, command: [b], capabilities: [surg]}"} {
		g.Expect(validate([]byte(text))).NotTo(Succeed(), text)
	}
}
