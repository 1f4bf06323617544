package kubebin

import (
	"context"
	"encoding/json"
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
)

const kubernetesModule = "k8s.io/kubernetes"

// module builds the binaries from the Go module. The go command checks it against the checksum database.
type module struct{}

func (module) Location() (string, error) {
	path, err := exec.LookPath("go")
	if err != nil {
		return "", errors.New("no go on PATH: install Go")
	}
	return path, nil
}

type moduleInfo struct {
	Versions []string
	GoMod    string
}

func (module) goList(ctx context.Context, work string, args ...string) (info moduleInfo, _ error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	out, err := Go(ctx, work, append([]string{"list", "-m", "-json"}, args...)...)
	if err != nil {
		return info, err
	}
	return info, json.Unmarshal(out, &info)
}

func (m module) List(ctx context.Context, _ Release, work string) ([]Release, error) {
	// With -retracted, go doesn't have to download the newest release's go.mod.
	info, err := m.goList(ctx, work, "-versions", "-retracted", kubernetesModule)
	if err == nil && len(info.Versions) == 0 {
		err = errors.New("go lists no version of " + kubernetesModule)
	}
	return exactReleases(info.Versions), err
}

// Check queries the release itself first, since a proxy's list may leave out versions that it serves.
func (m module) Check(ctx context.Context, release Release, work string) error {
	_, err := m.goList(ctx, work, kubernetesModule+"@"+release.String())
	if err == nil {
		return nil
	}
	if listed, listErr := m.List(ctx, release, work); listErr == nil && !slices.Contains(listed, release) {
		return errReleaseNotFound
	}
	return err
}

func (m module) Fetch(ctx context.Context, request fetchRequest) error {
	release := request.release
	info, err := m.goList(ctx, request.work, kubernetesModule+"@"+release.String())
	if err != nil {
		return err
	}
	if err := WriteBuildModule(request.work, kubernetesModule, release.String(), info.GoMod, release.StagingVersion()); err != nil {
		return err
	}
	for i, name := range request.bundle.names {
		request.task.SetDetail("building %s, %d of %d; all three take about 20 CPU-minutes", name, i+1, len(request.bundle.names))
		out := filepath.Join(request.bin, name)
		_, err := Go(ctx, request.work, slices.Concat([]string{"build", "-o", out}, BuildFlags(release), []string{kubernetesModule + "/cmd/" + name})...)
		if err != nil {
			return err
		}
	}
	return nil
}
