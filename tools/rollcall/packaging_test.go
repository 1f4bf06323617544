package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"
)

// goreleaser takes a folder whole, whereas its docs/**/* matches only what is in subfolders.
func TestAReleaseArchiveHasTheDocs(t *testing.T) {
	g := NewWithT(t)
	text, err := os.ReadFile("../../.goreleaser.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	var config struct{ Archives []struct{ Files []string } }
	g.Expect(yaml.Unmarshal(text, &config)).To(Succeed())
	g.Expect(config.Archives).To(HaveEach(HaveField("Files", ContainElements("README.md", "docs"))))
}

func TestNoActionNeedsNode20(t *testing.T) {
	g := NewWithT(t)
	firstOnNode24 := map[string]int{"checkout": 5, "setup-go": 6, "cache": 5, "upload-artifact": 6}
	paths, err := filepath.Glob("../../.github/workflows/*.yml")
	g.Expect(paths, err).NotTo(BeEmpty())
	for _, path := range append(paths, "../../.github/actions/conformance/action.yml") {
		text, err := os.ReadFile(path)
		g.Expect(err).NotTo(HaveOccurred())
		uses := regexp.MustCompile(`uses: actions/([\w-]+)[\w/]*@v(\d+)`).FindAllStringSubmatch(string(text), -1)
		g.Expect(uses).NotTo(BeEmpty(), path)
		for _, use := range uses {
			g.Expect(firstOnNode24).To(HaveKey(use[1]))
			g.Expect(strconv.Atoi(use[2])).To(BeNumerically(">=", firstOnNode24[use[1]]), "%s: %s", path, use[0])
		}
	}
}

func TestTheActionDefaultsToTheOfficialDownload(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	// This go builds a rollcall that prints its sources.
	const goCommand = `#!/bin/sh
while [ "$1" != -o ]; do shift; done
printf '#!/bin/sh\necho "$ROLLCALL_SOURCES"' >"$2" && chmod +x "$2"`
	g.Expect(os.WriteFile(filepath.Join(dir, "go"), []byte(goCommand), 0o755)).To(Succeed())
	g.Expect(os.WriteFile(filepath.Join(dir, "report.md"), nil, 0o644)).To(Succeed())
	for given, want := range map[string]string{"": "download,module\n", "conda": "conda\n"} {
		action := exec.CommandContext(t.Context(), "../../.github/actions/conformance/run.sh")
		action.Env = []string{"PATH=" + dir + ":" + os.Getenv("PATH"), "INPUT_CONTROLLER=reference", "INPUT_OUT=" + dir, "ROLLCALL_SOURCES=" + given}
		g.Expect(action.Output()).To(BeEquivalentTo(want))
	}
}
