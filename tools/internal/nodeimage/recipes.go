package nodeimage

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/artifacts/buildcache"
	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/sys/proc"
)

const (
	etcdName    = "etcd"
	etcdVersion = "v3.7.4"
	pauseName   = "pause"
)

var (
	//go:embed programs/etcd.go
	etcdSource string
	//go:embed programs/pause.go
	pauseSource string

	etcdProgram  = goProgram(etcdName, etcdSource, "require go.etcd.io/etcd/server/v3 "+etcdVersion+"\n")
	pauseProgram = goProgram(pauseName, pauseSource, "")
)

// goProgram returns a recipe that builds one source file into a static executable, in a module of its own. Any edit to
// the source, even to a comment, changes the cache key.
func goProgram(name, source, requirements string) buildcache.Recipe {
	return buildcache.Recipe{
		Name:   "node-" + name,
		Title:  name,
		Inputs: []string{source, requirements},
		Tool:   "go",
		Remedy: "install Go",
		Make: func(ctx context.Context, _, work, out string) error {
			return kubebin.BuildLinuxProgram(ctx, work, "module rollcall-build\n\ngo 1.26.0\n\n"+requirements, source, out)
		},
	}
}

var debianPackages = []string{
	"systemd", "systemd-sysv", "containerd", "runc", "containernetworking-plugins",
	"iptables", "iproute2", "conntrack", "ethtool", "util-linux", "mount", "kmod", "procps", "hostname",
}

// rootFilesystem returns the recipe for a Debian root filesystem, as a tar file.
func rootFilesystem() buildcache.Recipe {
	args := []string{
		// In a mount namespace of its own, a killed mmdebstrap leaves none of the host's folders mounted in its work folder.
		"--mode=unshare",
		"--variant=apt",
		"--format=tar",
		"--include=" + strings.Join(debianPackages, ","),
		"--dpkgopt=path-exclude=/usr/share/man/*",
		"--dpkgopt=path-exclude=/usr/share/locale/*",
		// mmdebstrap copies these two files from the host.
		`--customize-hook=rm -f "$1/etc/hostname" "$1/etc/resolv.conf"`,
		"bookworm",
	}
	return buildcache.Recipe{
		Name:   "node-debian",
		Title:  "the Debian root filesystem",
		Inputs: args,
		Tool:   "mmdebstrap",
		Remedy: "install it, on Debian or Ubuntu with apt-get install mmdebstrap debian-archive-keyring",
		Make: func(ctx context.Context, tool, _, out string) error {
			// mmdebstrap unpacks in TMPDIR, since subordinate users can't enter the work folder. The grace period lets it clean up.
			_, err := proc.Output(ctx, proc.Command{
				Name: "mmdebstrap", Path: tool, Args: slices.Concat(args, []string{out}), Env: []string{"LC_ALL=C"}, GracePeriod: 20 * time.Second,
			})
			return withRemedy(err)
		},
	}
}

// withRemedy appends advice to an error of mmdebstrap. Only its output tells the causes apart.
func withRemedy(err error) error {
	if err == nil {
		return nil
	}
	mentions := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(err.Error(), word) })
	}
	switch {
	case mentions("unshare", "subuid", "subgid", "newuidmap", "CAP_SYS_ADMIN", "Operation not permitted"):
		return fmt.Errorf("%w\nmmdebstrap lacks the privileges that it needs: run this as root with CAP_SYS_ADMIN, "+
			"or install uidmap and give your user a range in /etc/subuid and /etc/subgid", err)
	case mentions("apt-get update", "Failed to fetch"):
		return fmt.Errorf("%w\nMake Debian's archive reachable (apt honours http_proxy), and install debian-archive-keyring", err)
	}
	return err
}
