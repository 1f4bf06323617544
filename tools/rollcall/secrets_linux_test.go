package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/testenv/testcluster"
)

// filesWith names the files under dir that have a text, also when they are gzipped.
func filesWith(g Gomega, dir, text string) (found []string) {
	g.Expect(fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		if strings.HasSuffix(name, ".gz") {
			unzipped, zipErr := gzip.NewReader(bytes.NewReader(content))
			g.Expect(zipErr).NotTo(HaveOccurred())
			content, err = io.ReadAll(unzipped)
		}
		if bytes.Contains(content, []byte(text)) {
			found = append(found, name)
		}
		return err
	})).To(Succeed())
	return found
}

func TestTheSecretsOfASubjectThatCrashesAreInNoOutput(t *testing.T) {
	t.Parallel()
	body := `set -x; OWN_TOKEN=PLANTED_1; env; cat "$KUBECONFIG"; echo "$@" "$API_KEY" "$AMBIENT_PASSWORD" visible; printf %s "$API_KEY" | base64; exit 9`
	profile, err := json.Marshal(map[string]any{
		"name":    "leaky",
		"command": []string{wrapperScript(t, body), "--token=PLANTED_2", "--password", `PLANTED<&"3`, "--region=$(FROM_CI)", "https://me:PLANTED_4@example.com", "--qps=77"},
		"env":     map[string]string{"API_KEY": "PLANTED_5"},
	})
	path := filepath.Join(t.TempDir(), "profile.json")
	s := newRun(t, "conformance", "--controller", path)
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(os.WriteFile(path, profile, 0o644)).To(Succeed())
	s.Env, s.Stderr = append(s.Env, "FROM_CI=PLANTED_6", "AMBIENT_PASSWORD=PLANTED_7"), &s.stdout
	s.start(t)
	report := s.awaitReport(1)
	s.Expect(report.Subject.Args).To(HaveExactElements("--token=***", "--password", "***", "--region=$(FROM_CI)", "https://me:***@example.com", "--qps=77"))
	s.Expect(filesWith(s, s.out, "visible")).To(ContainElements("report.json", "report.md", "report.html", "junit.xml", "logs/subject.log"))
	for _, planted := range []string{"PLANTED", "UExBTlRFRF81"} { // The second is the key in base64.
		s.Expect(filesWith(s, s.out, planted)).To(BeEmpty())
		s.Expect(s.stdout.String()).NotTo(ContainSubstring(planted))
	}
}

// One password is the image of the specs' pods, so it is in the history that a worker writes. The other is an outcome.
func TestASecretInAnObjectIsInNoHistory(t *testing.T) {
	testcluster.SkipIfShort(t)
	t.Parallel()
	s := newRun(t, "conformance", "--controller=reference", "--focus=^placement/node-name$")
	s.Env = append(s.Env, "SOME_PASSWORD="+script.AgentImage, "OTHER_PASSWORD=pass")
	s.start(t)
	s.Expect(s.awaitReport(0).Specs).To(HaveExactElements(HaveField("Outcome", BeEquivalentTo("pass"))))
	s.Expect(filesWith(s, s.out, `"image":"***`)).NotTo(BeEmpty())
	s.Expect(filesWith(s, s.out, script.AgentImage)).To(BeEmpty())
	s.Expect(command("report", "--rejudge", s.out).Run()).To(Succeed())
}
