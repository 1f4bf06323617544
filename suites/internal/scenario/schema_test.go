package scenario

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/internal/oracle/invariants"
	"github.com/rollcall/rollcall/internal/sys/generated"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/yamlfile"
)

const schemaFile = "../../../docs/scenario.schema.json"

func enum[Name ~string](names []Name) *jsonschema.Schema {
	return &jsonschema.Schema{Enum: lists.Map(names, func(name Name) any { return string(name) })}
}

func generatedSchema(g Gomega) *jsonschema.Schema {
	s, err := jsonschema.For[Scenario](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[json.RawMessage](): {Type: "object"},
		reflect.TypeFor[string]():          {Types: []string{"string", "number", "boolean"}}, // Load takes those for a text.
	}})
	g.Expect(err).NotTo(HaveOccurred())
	s.Schema, s.Title = "https://json-schema.org/draft/2020-12/schema", "rollcall scenario"
	step, settings := s.Properties["steps"].Items, s.Properties["daemonSet"]
	s.Required, settings.Required, s.Properties["finding"].Required, step.Required = nil, nil, nil, []string{"do"}
	s.Properties["waive"].Items = enum(invariants.Guarantees())
	s.Properties["nodes"].Maximum, s.Properties["steps"].MaxItems = new(float64(MaxNodes)), new(maxSteps)
	for key, values := range choices {
		step.Properties[key] = enum(values)
		if settings.Properties[key] != nil {
			settings.Properties[key] = enum(values)
		}
	}
	kinds := slices.Sorted(maps.Keys(keysByKind))
	step.Properties["do"] = enum(kinds)
	for _, alike := range lists.GroupBy(kinds, func(kind Kind) [2]string {
		required, _ := json.Marshal(keysByKind[kind].required)
		optional, _ := json.Marshal(keysByKind[kind].optional)
		return [2]string{string(required), string(optional)}
	}) {
		keys := keysByKind[alike[0]]
		step.AllOf = append(step.AllOf, &jsonschema.Schema{
			If:   &jsonschema.Schema{Properties: map[string]*jsonschema.Schema{"do": enum(alike)}},
			Then: &jsonschema.Schema{Required: keys.required, PropertyNames: enum(slices.Concat([]string{"do", "when"}, keys.required, keys.optional))},
		})
	}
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
	check := func(text string) (bySchema, byLoad error) {
		documents, err := yamlfile.Parse("scenario", []byte(text))
		g.Expect(err).NotTo(HaveOccurred())
		asJSON, err := documents[0].JSON()
		g.Expect(err).NotTo(HaveOccurred())
		var content any
		g.Expect(json.Unmarshal(asJSON, &content)).To(Succeed())
		_, byLoad = fromDocuments("scenario", documents, nil)
		return resolved.Validate(content), byLoad
	}
	rapid.Check(t, func(t *rapid.T) {
		text := drawScenario(t, allCapabilities).String()
		bySchema, byLoad := check(text)
		NewWithT(t).Expect([]error{bySchema, byLoad}).To(HaveEach(Succeed()), text)
	})
	for step, valid := range map[string]bool{
		"{do: patch, patch: {spec: {paused: true}}}": true, "{do: expect-pods, nodes: []}": true, "{do: expect-untouched}": true,
		"{do: expect-status, field: numberReady, value: 0}": true, "{do: expect-status, field: status.state, value: Paused}": true,
		"{do: patch}": false, "{do: patch, patch: [1]}": false, "{do: expect-pods, node: 1}": false, "{do: expect-status, field: numberReady}": false,
		"{do: roll, pods: tall}": false, "{do: rol}": false,
	} {
		bySchema, byLoad := check("{nodes: 1, steps: [" + step + "]}")
		g.Expect([]bool{bySchema == nil, byLoad == nil}).To(HaveEach(valid), "%s: %v, %v", step, bySchema, byLoad)
	}
}

func TestAnExpectationThatMakesNoSenseIsRefusedWithItsLine(t *testing.T) {
	for text, cause := range map[string]string{
		"steps:\n- {do: expect-pods, nodes: [2]}":                    "there is no node 2",
		"steps:\n- {do: expect-pods, nodes: [0]}":                    "there is no node 0",
		"steps:\n- {do: expect-pods, nodes: [1, 1]}":                 "listed twice",
		"steps:\n- {do: expect-untouched, nodes: []}":                "could never fail",
		"steps:\n- {do: expect-status, field: numberRedy, value: 1}": "numberReady",
		"waive:\n- one-pod-per-nod":                                  "one-pod-per-node",
	} {
		documents, err := yamlfile.Parse("mine.yaml", []byte("nodes: 1\n"+text))
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		_, err = fromDocuments("mine.yaml", documents, nil)
		NewWithT(t).Expect(err).To(MatchError(And(HavePrefix("mine.yaml:3"), ContainSubstring(cause))))
	}
}
