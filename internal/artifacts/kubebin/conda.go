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

	"github.com/rollcall/rollcall/internal/sys/proc"
)

// condaPackage stands for its siblings too in a search: one recipe builds them all.
const condaPackage = "kubernetes-server"

// conda gets conda-forge's package through the user's own client, which checks its checksum.
type conda struct{}

func (conda) Name() string  { return condaName }
func (conda) Title() string { return "conda-forge" }

func (conda) Through() (string, error) {
	for _, client := range []string{"micromamba", "mamba", "conda"} {
		if path, err := exec.LookPath(client); err == nil {
			return path, nil
		}
	}
	return "", errors.New("no micromamba, mamba or conda on PATH")
}

func (c conda) run(ctx context.Context, work, verb string, args ...string) ([]byte, error) {
	client, err := c.Through()
	if err != nil {
		return nil, err
	}
	return proc.Output(ctx, proc.Command{
		Name: filepath.Base(client) + " " + verb,
		Path: client,
		Args: append([]string{verb, "--override-channels", "--channel", "conda-forge"}, args...),
		// The client's downloads stay in the work folder, and go with it.
		Env: []string{"CONDA_PKGS_DIRS=" + filepath.Join(work, "pkgs"), "CONDA_REGISTER_ENVS=false"},
	})
}

func (c conda) Offers(ctx context.Context, _ Release, work string) ([]Release, error) {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	out, err := c.run(ctx, work, "search", "--json", condaPackage)
	if err != nil {
		return nil, err
	}
	return parseCondaSearch(out)
}

// parseCondaSearch reads both mamba's and conda's form of the answer.
func parseCondaSearch(out []byte) ([]Release, error) {
	type build struct {
		Version string `json:"version"`
	}
	var answer struct {
		Conda []build `json:"kubernetes-server"`
		Mamba struct {
			Builds []build `json:"pkgs"`
		} `json:"result"`
	}
	if err := json.Unmarshal(out, &answer); err != nil {
		return nil, fmt.Errorf("reading the client's list of packages: %w", err)
	}
	var versions []string
	for _, b := range slices.Concat(answer.Conda, answer.Mamba.Builds) {
		versions = append(versions, b.Version)
	}
	if len(versions) == 0 {
		// A client that can't load the channel's index may answer with an empty list.
		return nil, fmt.Errorf("the client lists no %s at all for this platform", condaPackage)
	}
	return exactReleases(versions), nil
}

func (c conda) Has(ctx context.Context, release Release, work string) error {
	offered, err := c.Offers(ctx, release, work)
	if err == nil && !slices.Contains(offered, release) {
		return errNotThere
	}
	return err
}

func (c conda) Fetch(ctx context.Context, o order) error {
	prefix := filepath.Join(o.work, "env")
	args := []string{"--yes", "--quiet", "--no-deps", "--prefix", prefix}
	for _, name := range o.kit.condaPackages {
		args = append(args, name+"=="+strings.TrimPrefix(o.release.String(), "v"))
	}
	if _, err := c.run(ctx, o.work, "create", args...); err != nil {
		return err
	}
	for _, name := range o.kit.names {
		// The client may be set to install symbolic links into its package folder.
		path, err := filepath.EvalSymlinks(filepath.Join(prefix, "bin", name))
		if err != nil {
			return err
		}
		if err := os.Link(path, filepath.Join(o.bin, name)); err != nil {
			return err
		}
	}
	return nil
}
