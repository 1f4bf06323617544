package kubebin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/proc"
)

// condaPackage is the only package that is searched for. The same conda recipe builds the node and client packages.
const condaPackage = "kubernetes-server"

// conda installs conda-forge's packages with the user's own client, which verifies their checksums.
type conda struct{}

func (conda) Location() (string, error) {
	for _, client := range []string{"micromamba", "mamba", "conda"} {
		if path, err := exec.LookPath(client); err == nil {
			return path, nil
		}
	}
	return "", errors.New("no micromamba, mamba or conda on PATH")
}

func (c conda) run(ctx context.Context, work, subcommand string, args ...string) ([]byte, error) {
	client, err := c.Location()
	if err != nil {
		return nil, err
	}
	return proc.Output(ctx, proc.Command{
		Name: filepath.Base(client) + " " + subcommand,
		Path: client,
		Args: append([]string{subcommand, "--override-channels", "--channel", "conda-forge"}, args...),
		// The client's downloads stay in the work folder, and are removed with it.
		Env: []string{"CONDA_PKGS_DIRS=" + filepath.Join(work, "pkgs"), "CONDA_REGISTER_ENVS=false"},
	})
}

func (c conda) List(ctx context.Context, _ Release, work string) ([]Release, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	out, err := c.run(ctx, work, "search", "--json", condaPackage)
	if err != nil {
		return nil, err
	}
	return parseCondaSearch(out)
}

// parseCondaSearch parses the JSON output of mamba search or conda search.
func parseCondaSearch(out []byte) ([]Release, error) {
	type build struct {
		Version string `json:"version"`
	}
	var output struct {
		Conda []build `json:"kubernetes-server"`
		Mamba struct {
			Builds []build `json:"pkgs"`
		} `json:"result"`
	}
	if err := json.Unmarshal(out, &output); err != nil {
		return nil, fmt.Errorf("reading the client's list of packages: %w", err)
	}
	versions := lists.Map(slices.Concat(output.Conda, output.Mamba.Builds), func(b build) string { return b.Version })
	if len(versions) == 0 {
		// A client that can't load the channel's index may print an empty list.
		return nil, fmt.Errorf("the client lists no %s at all for this platform", condaPackage)
	}
	return exactReleases(versions), nil
}

func (c conda) Check(ctx context.Context, release Release, work string) error {
	listed, err := c.List(ctx, release, work)
	if err == nil && !slices.Contains(listed, release) {
		return errReleaseNotFound
	}
	return err
}

func (c conda) Fetch(ctx context.Context, request fetchRequest) error {
	prefix := filepath.Join(request.work, "env")
	args := []string{"--yes", "--quiet", "--no-deps", "--prefix", prefix}
	for _, name := range request.bundle.condaPackages {
		args = append(args, name+"=="+strings.TrimPrefix(request.release.String(), "v"))
	}
	if _, err := c.run(ctx, request.work, "create", args...); err != nil {
		return err
	}
	for _, name := range request.bundle.names {
		// The client may be set to install symbolic links into its package folder.
		path, err := filepath.EvalSymlinks(filepath.Join(prefix, "bin", name))
		if err != nil {
			return err
		}
		if err := os.Link(path, filepath.Join(request.bin, name)); err != nil {
			return err
		}
	}
	return nil
}
