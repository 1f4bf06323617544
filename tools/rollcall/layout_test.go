package main

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"
)

// documentedGroups returns the folders of each row of the table of packages in docs/CONTRIBUTING.md.
func documentedGroups(g *WithT) (groups [][]string) {
	page, err := os.ReadFile("../../docs/CONTRIBUTING.md")
	g.Expect(err).NotTo(HaveOccurred())
	_, table, _ := strings.Cut(string(page), "\n| group |")
	table, _, _ = strings.Cut(table, "\n\n")
	for _, row := range regexp.MustCompile("(?m)^\\| `(.*?)` \\|").FindAllStringSubmatch(table, -1) {
		groups = append(groups, strings.Split(row[1], "`, `"))
	}
	g.Expect(groups).NotTo(BeEmpty())
	return groups
}

func TestTheArchitectureNamesEachEntryOfInternal(t *testing.T) {
	g := NewWithT(t)
	entries, err := os.ReadDir("../../internal")
	g.Expect(err).NotTo(HaveOccurred())
	var folders []string
	for _, entry := range entries {
		folders = append(folders, "internal/"+entry.Name())
	}
	documented := slices.DeleteFunc(slices.Concat(documentedGroups(g)...), func(folder string) bool { return !strings.HasPrefix(folder, "internal/") })
	g.Expect(folders).To(ConsistOf(documented))
}

func TestTheLinterHoldsEachGroupToThoseAboveIt(t *testing.T) {
	g := NewWithT(t)
	type rule struct{ Files, Allow []string }
	var config struct {
		Linters struct {
			Settings struct {
				Depguard struct{ Rules map[string]rule }
			}
		}
	}
	text, err := os.ReadFile("../../.golangci.yml")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(yaml.Unmarshal(text, &config)).To(Succeed())
	var allowed []string
	for _, group := range documentedGroups(g) {
		var files []string
		for _, folder := range group {
			files = append(files, "${base-path}/"+folder+"/**")
			allowed = append(allowed, "github.com/rollcall/rollcall/"+folder)
		}
		g.Expect(config.Linters.Settings.Depguard.Rules).To(ContainElement(rule{Files: append(files, "!$test"), Allow: allowed}))
	}
}
