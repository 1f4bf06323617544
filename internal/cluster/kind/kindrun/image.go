package kindrun

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/progress"
)

const (
	nodeRepository = "docker.io/kindest/node:"
	// laterPatches is how many patches after the wanted one are tried for an image. All earlier ones are.
	laterPatches = 5
	// searchTimeout ends the search for another patch's image on a registry that is slow to reject a pull.
	searchTimeout = time.Minute
)

// NodeImage makes sure that a node image is on the machine: the requested image, or else kindest/node of a version. kind
// publishes only a few patches of each series, so it may fall back to the nearest patch, and then returns a note that says so.
func (r Runtime) NodeImage(ctx context.Context, requested, version string, out io.Writer) (image, note string, err error) {
	image = requested
	var fallbacks []string
	if requested == "" {
		image, fallbacks = nodeRepository+version, imagesNear(version)
	}
	if r.hasImage(ctx, image) {
		return image, "", nil
	}
	task := progress.Begin(out, "Pulling %s with %s", image, r)
	defer func() { task.End(err) }()
	_, failure := r.run(ctx, "pull", "--", image)
	if failure == nil {
		return image, "", nil
	}
	if other := r.firstAvailable(ctx, fallbacks, task); other != "" {
		return other, fmt.Sprintf("the node image %s can't be pulled, so the cluster runs %s, of the same series", image, other), nil
	}
	return "", "", fmt.Errorf("the node image %s is not on this machine, and can't be pulled: %s\n"+
		"Name another with --node-image. `kind build node-image %s` builds one, "+
		"and so does, without a registry, `go run github.com/rollcall/rollcall/tools/nodeimage`",
		image, lastOutputLine(failure), version)
}

// imagesNear returns the images of the other patches in a version's series, nearest first.
func imagesNear(version string) []string {
	release, ok := kubebin.ParseRelease(version)
	if !ok {
		return nil
	}
	var series []kubebin.Release
	for patch := range release.Patch + laterPatches + 1 {
		series = append(series, kubebin.Release{Major: release.Major, Minor: release.Minor, Patch: patch})
	}
	images := lists.Map(release.SortByDistance(series), func(r kubebin.Release) string { return nodeRepository + r.String() })
	return lists.Without(images, nodeRepository+version)
}

// firstAvailable returns the first of the images that is on the machine, or else the first that can be pulled, or "".
func (r Runtime) firstAvailable(ctx context.Context, images []string, task *progress.Task) string {
	if i := slices.IndexFunc(images, func(image string) bool { return r.hasImage(ctx, image) }); i >= 0 {
		return images[i]
	}
	began := time.Now()
	for _, image := range images {
		if ctx.Err() != nil || time.Since(began) > searchTimeout {
			break
		}
		task.SetDetail("trying %s", image)
		_, err := r.run(ctx, "pull", "--", image)
		if err == nil {
			return image
		}
	}
	return ""
}
