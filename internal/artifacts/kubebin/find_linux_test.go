package kubebin

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/sys/usage"
)

var mirrored = Release{1, 40, 2, ""}

func fakeBinary(version string) string { return "#!/bin/sh\necho Kubernetes " + version + "\n" }

// mirror serves one release on loopback as the only source, into an empty cache. send writes a binary's body.
func mirror(t *testing.T, send func(w http.ResponseWriter, r *http.Request, body string)) (*Finder, *atomic.Int32) {
	downloads := new(atomic.Int32)
	body := fakeBinary(mirrored.String())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/stable-1.40.txt":
			fmt.Fprintln(w, mirrored)
		case !strings.HasPrefix(r.URL.Path, "/"+mirrored.String()+"/"):
			http.NotFound(w, r)
		case strings.HasSuffix(r.URL.Path, ".sha256"):
			fmt.Fprintf(w, "%x", sha256.Sum256([]byte(body)))
		default:
			downloads.Add(1)
			send(w, r, body)
		}
	}))
	t.Cleanup(server.Close)
	t.Setenv(mirrorVariable, server.URL)
	return newTestFinder(t, downloadName, ""), downloads
}

func newTestFinder(t *testing.T, sources, folder string) *Finder {
	t.Setenv(cacheVariable, t.TempDir())
	t.Setenv(sourcesVariable, sources)
	f, err := NewFinder(t.Context(), folder, nil)
	gomega.NewWithT(t).Expect(err).NotTo(gomega.HaveOccurred())
	for _, s := range f.sources {
		if d, ok := s.fetcher.(download); ok {
			clear(d.backoff)
		}
	}
	return f
}

func sendWhole(w http.ResponseWriter, _ *http.Request, body string) { fmt.Fprint(w, body) }

func TestConcurrentRunsShareOneDownload(t *testing.T) {
	g := gomega.NewWithT(t)
	f, downloads := mirror(t, sendWhole)
	errs := make([]error, 4)
	var runs sync.WaitGroup
	for i := range errs {
		runs.Go(func() { _, errs[i] = f.Find(t.Context(), mirrored) })
	}
	runs.Wait()
	g.Expect(errors.Join(errs...)).To(gomega.Succeed())
	g.Expect(downloads.Load()).To(gomega.BeEquivalentTo(len(serverNames)))
}

func TestABadDownloadIsNeverUsed(t *testing.T) {
	for want, send := range map[string]func(http.ResponseWriter, *http.Request, string){
		"checksum": func(w http.ResponseWriter, _ *http.Request, body string) { fmt.Fprint(w, body+"# more\n") },
		"cut off": func(w http.ResponseWriter, _ *http.Request, body string) {
			w.Header().Set("Content-Length", "1000")
			fmt.Fprint(w, body)
		},
		"503": func(w http.ResponseWriter, _ *http.Request, _ string) { w.WriteHeader(http.StatusServiceUnavailable) },
	} {
		t.Run(want, func(t *testing.T) {
			g := gomega.NewWithT(t)
			f, _ := mirror(t, send)
			_, err := f.Find(t.Context(), mirrored)
			g.Expect(err).To(gomega.MatchError(gomega.And(gomega.ContainSubstring(want), gomega.ContainSubstring("--binaries"))))
			g.Expect(usage.Is(err)).To(gomega.BeFalse())
			g.Expect(filepath.Glob(filepath.Join(f.cache.Dir, "*"))).To(gomega.ConsistOf(gomega.HaveSuffix(".lock")))
		})
	}
}

func TestADownloadIsRetriedAfterATransientFailure(t *testing.T) {
	var requests atomic.Int32
	f, _ := mirror(t, func(w http.ResponseWriter, _ *http.Request, body string) {
		switch requests.Add(1) {
		case 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 2:
			w.Header().Set("Content-Length", "1000")
			fmt.Fprint(w, body+"# longer than the binary")
		case 3:
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			fmt.Fprint(w, body)
		}
	})
	gomega.NewWithT(t).Expect(f.Find(t.Context(), mirrored)).To(gomega.HaveField("Version", mirrored.String()))
}

func TestAStalledDownloadTimesOut(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer server.Close()
	err := download{base: server.URL, idleTimeout: 10 * time.Millisecond}.Check(t.Context(), mirrored, "")
	gomega.NewWithT(t).Expect(err).To(gomega.MatchError(gomega.ContainSubstring("no data from")))
}

func TestACorruptCacheEntryIsFetchedAgain(t *testing.T) {
	g := gomega.NewWithT(t)
	f, _ := mirror(t, sendWhole)
	set, err := f.Find(t.Context(), mirrored)
	g.Expect(err).NotTo(gomega.HaveOccurred())
	g.Expect(os.Truncate(set.Scheduler, 12)).To(gomega.Succeed())
	g.Expect(f.Find(t.Context(), mirrored)).To(gomega.Equal(set))
	g.Expect(os.ReadFile(set.Scheduler)).To(gomega.BeEquivalentTo(fakeBinary(mirrored.String())))
}

func TestASeriesMeansItsNewestPatch(t *testing.T) {
	f, _ := mirror(t, sendWhole)
	gomega.NewWithT(t).Expect(f.Find(t.Context(), Release{1, 40, AnyPatch, ""})).To(gomega.HaveField("Version", mirrored.String()))
}

func TestAnUnknownReleaseIsAUsageError(t *testing.T) {
	f, _ := mirror(t, sendWhole)
	for _, release := range []Release{{1, 40, 9, ""}, {1, 41, AnyPatch, ""}, {1, 21, 0, ""}} {
		if _, err := f.Find(t.Context(), release); !usage.Is(err) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%v: %v", release, err)
		}
	}
	gomega.NewWithT(t).Expect(f.Find(t.Context(), Release{1, 40, 9, ""})).Error().
		To(gomega.MatchError(gomega.HaveSuffix("the nearest available release is v1.40.2")))
}

func TestWithNoSourceReachableTheErrorSaysWhatWasTried(t *testing.T) {
	g := gomega.NewWithT(t)
	server := httptest.NewServer(http.NotFoundHandler())
	server.Close()
	t.Setenv(mirrorVariable, server.URL)
	t.Setenv("PATH", t.TempDir())
	_, err := newTestFinder(t, "", "").Find(t.Context(), mirrored)
	g.Expect(usage.Is(err)).To(gomega.BeFalse())
	g.Expect(err).To(gomega.MatchError(gomega.MatchRegexp(`(?s)cache: .*conda: no micromamba.*download: .*refused.*module: no go on PATH.*--binaries`)))
}

func TestAFolderComesFirstAndOnlyForItsOwnRelease(t *testing.T) {
	g, folder := gomega.NewWithT(t), t.TempDir()
	for _, name := range serverNames {
		g.Expect(os.WriteFile(filepath.Join(folder, name), []byte(fakeBinary("v1.39.0")), 0o755)).To(gomega.Succeed())
	}
	mirror(t, sendWhole)
	f := newTestFinder(t, downloadName, folder)
	g.Expect(f.FindDefault(t.Context())).To(gomega.Equal(SetIn(folder, "v1.39.0")))
	g.Expect(f.Find(t.Context(), Release{1, 39, AnyPatch, ""})).To(gomega.Equal(SetIn(folder, "v1.39.0")))
	g.Expect(f.Find(t.Context(), mirrored)).To(gomega.HaveField("Version", mirrored.String()))
}

// publish puts a module into a folder that the go command can use as its proxy.
func publish(t *testing.T, proxy, module, version string, files map[string]string) {
	g, dir := gomega.NewWithT(t), filepath.Join(proxy, module, "@v")
	var archive bytes.Buffer
	zipped := zip.NewWriter(&archive)
	for name, text := range files {
		file, err := zipped.Create(module + "@" + version + "/" + name)
		g.Expect(err).NotTo(gomega.HaveOccurred())
		fmt.Fprint(file, text)
	}
	g.Expect(errors.Join(zipped.Close(), os.MkdirAll(dir, 0o755))).To(gomega.Succeed())
	for name, text := range map[string]string{
		"list": version, version + ".info": `{"Version":"` + version + `"}`, version + ".mod": files["go.mod"],
		version + ".zip": archive.String(),
	} {
		g.Expect(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644)).To(gomega.Succeed())
	}
}

// The modules are tiny, but laid out as Kubernetes' are: the staging one is required at v0.0.0 and replaced by a folder.
func TestBuildingFromTheModule(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs go build")
	}
	g, proxy, modules := gomega.NewWithT(t), t.TempDir(), t.TempDir()
	candidate := Release{1, 40, 0, "-rc.1"}
	publish(t, proxy, "k8s.io/component-base", "v0.40.0-rc.1", map[string]string{
		"go.mod":       "module k8s.io/component-base\n",
		"version/v.go": "package version\nvar gitVersion = \"v0.0.0-master\"\nfunc Get() string { return gitVersion }\n",
	})
	files := map[string]string{"go.mod": "module k8s.io/kubernetes\ngo 1.22\nrequire k8s.io/component-base v0.0.0\nreplace k8s.io/component-base => ./staging/src/k8s.io/component-base\n"}
	for _, name := range serverNames {
		files["cmd/"+name+"/main.go"] = "package main\nimport (\"os\"; \"k8s.io/component-base/version\")\nfunc main() { os.Stdout.WriteString(version.Get()) }\n"
	}
	publish(t, proxy, kubernetesModule, candidate.String(), files)
	t.Setenv("GOPROXY", "file://"+proxy)
	t.Setenv("GOSUMDB", "off")
	t.Setenv("GOMODCACHE", modules)
	// The go command makes its cache read-only, which would keep TempDir from removing it.
	defer func() { g.Expect(Go(t.Context(), proxy, "clean", "-modcache")).Error().To(gomega.Succeed()) }()

	f := newTestFinder(t, moduleName, "")
	set, err := f.Find(t.Context(), candidate)
	g.Expect(err).NotTo(gomega.HaveOccurred())
	g.Expect(BinaryVersion(t.Context(), set.Scheduler)).To(gomega.Equal(candidate.String()))
	g.Expect(f.cache.Releases()).To(gomega.HaveExactElements(candidate))
	g.Expect(f.Find(t.Context(), Release{1, 40, AnyPatch, ""})).Error().To(gomega.MatchError(gomega.HaveSuffix("is v1.40.0-rc.1")))
	g.Expect(f.Find(t.Context(), Release{1, 40, 9, ""})).Error().To(gomega.MatchError(ErrUnknownRelease))
}
