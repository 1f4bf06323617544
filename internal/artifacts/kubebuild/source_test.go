package kubebuild

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"
	"golang.org/x/tools/txtar"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/artifacts/kubebuild/patch"
	"github.com/rollcall/rollcall/internal/testenv/testcluster"
)

var smallRelease = kubebin.Release{Major: 1, Minor: 99, Patch: 2}

// smallSource is testdata/kubernetes.txtar as a folder, and as the modules of smallRelease in a proxy of the test's own.
type smallSource struct {
	*WithT
	t                *testing.T
	dir, moduleCache string
}

func newSmallSource(t *testing.T) *smallSource {
	testcluster.SkipIfShort(t)
	s := &smallSource{WithT: NewWithT(t), t: t, dir: filepath.Join(t.TempDir(), "my kubernetes"), moduleCache: t.TempDir()}
	archive, err := txtar.ParseFile("testdata/kubernetes.txtar")
	s.Expect(err).NotTo(HaveOccurred())
	files, err := txtar.FS(archive)
	s.Expect(errors.Join(err, os.CopyFS(s.dir, files))).To(Succeed())

	proxy := t.TempDir()
	s.publish(proxy, module.Version{Path: kubernetesModule, Version: smallRelease.String()}, s.dir)
	for _, path := range []string{"k8s.io/api", "k8s.io/client-go"} {
		s.publish(proxy, module.Version{Path: path, Version: smallRelease.StagingVersion()}, filepath.Join(s.dir, stagingPrefix, path))
	}
	for name, value := range map[string]string{
		"GOPROXY": "file://" + proxy, "GOSUMDB": "off", "GOMODCACHE": s.moduleCache, "ROLLCALL_CACHE": t.TempDir(), "GIT_CONFIG_GLOBAL": os.DevNull,
	} {
		t.Setenv(name, value)
	}
	t.Cleanup(func() { s.run("go", "clean", "-modcache") }) // Its folders are read-only.
	return s
}

func (s *smallSource) publish(proxy string, m module.Version, dir string) {
	var zipped bytes.Buffer
	goMod, err := os.ReadFile(filepath.Join(dir, "go.mod"))
	stem := filepath.Join(proxy, m.Path, "@v", m.Version)
	s.Expect(errors.Join(err, zip.CreateFromDir(&zipped, m, dir), os.MkdirAll(filepath.Dir(stem), 0o755))).To(Succeed())
	for extension, content := range map[string][]byte{".zip": zipped.Bytes(), ".mod": goMod, ".info": fmt.Appendf(nil, `{"Version": %q}`, m.Version)} {
		s.Expect(os.WriteFile(stem+extension, content, 0o644)).To(Succeed())
	}
}

// run runs a program in the source's folder, and returns its output.
func (s *smallSource) run(program string, args ...string) string {
	command := exec.Command(program, args...)
	command.Dir = s.dir
	out, err := command.CombinedOutput()
	s.Expect(err).NotTo(HaveOccurred(), string(out))
	return strings.TrimSpace(string(out))
}

func (s *smallSource) commit() {
	s.run("git", "init", "--quiet")
	s.run("git", "add", ".")
	s.run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--quiet", "--message=test")
}

// edit replaces text in a file of the folder, or with old as "" writes a new file.
func (s *smallSource) edit(file, old, replacement string) {
	path := filepath.Join(s.dir, file)
	text, _ := os.ReadFile(path)
	s.Expect(string(text)).To(ContainSubstring(old))
	s.Expect(os.WriteFile(path, []byte(strings.Replace(string(text), old, replacement, 1)), 0o644)).To(Succeed())
}

// build builds smallRelease, or the request's checkout, with patches of the given texts.
func (s *smallSource) build(request Request, patches ...string) (*Build, error) {
	request.Release, request.WantsAPIServer = smallRelease, func(string) (bool, error) { return true, nil }
	for _, text := range patches {
		p, err := patch.Parse("fix.diff", []byte(text))
		s.Expect(err).NotTo(HaveOccurred())
		request.Patches = append(request.Patches, p)
	}
	return Run(s.t.Context(), request)
}

// words returns what a build's programs print.
func (s *smallSource) words(build *Build, err error) string {
	s.Expect(err).NotTo(HaveOccurred())
	if build.APIServer == "" {
		return s.run(build.ControllerManager)
	}
	return s.run(build.ControllerManager) + "; " + s.run(build.APIServer)
}

// snapshot describes everything under dir in such a way that any write shows.
func (s *smallSource) snapshot(dir string) (entries []string) {
	s.Expect(filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			entries = append(entries, fmt.Sprint(path, info.Size(), info.Mode(), info.ModTime()))
		}
		return err
	})).To(Succeed())
	return entries
}
