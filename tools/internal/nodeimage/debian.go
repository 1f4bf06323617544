package nodeimage

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/artifacts/buildcache"
	"github.com/rollcall/rollcall/internal/sys/proc"
)

var debianPackages = []string{
	"systemd", "systemd-sysv", "containerd", "runc", "containernetworking-plugins",
	"iptables", "iproute2", "conntrack", "ethtool", "util-linux", "mount", "kmod", "procps", "hostname",
}

// rootFilesystem is Debian as a tar file.
func rootFilesystem() buildcache.Recipe {
	args := []string{
		// In a mount namespace of its own, a killed mmdebstrap leaves nothing of the machine's mounted in its folder.
		"--mode=unshare",
		"--variant=apt",
		"--format=tar",
		"--include=" + strings.Join(debianPackages, ","),
		"--dpkgopt=path-exclude=/usr/share/man/*",
		"--dpkgopt=path-exclude=/usr/share/locale/*",
		// mmdebstrap copies these two from the machine.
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
			// It unpacks in TMPDIR, since subordinate users can't enter the work folder. The grace lets it tidy up there.
			_, err := proc.Output(ctx, proc.Command{
				Name: "mmdebstrap", Path: tool, Args: slices.Concat(args, []string{out}), Env: []string{"LC_ALL=C"}, Grace: 20 * time.Second,
			})
			return withRemedy(err)
		},
	}
}

// withRemedy adds to a failure of mmdebstrap what to do about it.
func withRemedy(err error) error {
	if err == nil {
		return nil
	}
	mentions := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(err.Error(), word) })
	}
	switch {
	case mentions("unshare", "subuid", "subgid", "newuidmap", "CAP_SYS_ADMIN", "Operation not permitted"):
		return fmt.Errorf("%w\nmmdebstrap lacks the rights that it needs: run this as root with CAP_SYS_ADMIN, "+
			"or install uidmap and give your user a range in /etc/subuid and /etc/subgid", err)
	case mentions("apt-get update", "Failed to fetch"):
		return fmt.Errorf("%w\nBring Debian's archive in reach (apt honours http_proxy), and install debian-archive-keyring", err)
	}
	return err
}
