package nodeimage

import (
	"embed"
	"io/fs"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/artifacts/imagefile"
	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
)

// tree holds the files that are added to the root filesystem.
//
//go:embed tree
var tree embed.FS

const unitsDir = "etc/systemd/system/"

// systemdDriverSince is the first release for which kind configures the kubelet with the systemd cgroup driver.
var systemdDriverSince = kubebin.Release{Major: 1, Minor: 24}

// maskedUnits would act on the host's kernel or terminals, which a privileged container shares, or wake an idle node.
var maskedUnits = []string{
	"getty.target", "getty@.service", "console-getty.service",
	"systemd-binfmt.service", "proc-sys-fs-binfmt_misc.automount", "systemd-sysctl.service", "systemd-modules-load.service",
	"systemd-journald-audit.socket", "systemd-pstore.service", "systemd-random-seed.service",
	"sys-kernel-config.mount", "sys-kernel-debug.mount", "sys-kernel-tracing.mount",
	"apt-daily.timer", "apt-daily-upgrade.timer", "dpkg-db-backup.timer", "e2scrub_all.timer", "e2scrub_reap.service", "fstrim.timer",
}

// nodeFiles returns the node's scripts, units and settings.
func nodeFiles(version, pauseImage string) ([]imagefile.File, error) {
	files := []imagefile.File{
		{Path: "kind/version", Text: version + "\n"},
		{Path: "etc/cni/net.d/"},
		{Path: "etc/kubernetes/manifests/"},
		// Debian installs the CNI plug-ins in /usr/lib/cni, but network add-ons expect them in /opt/cni/bin.
		{Path: "opt/cni/bin", Link: "../../usr/lib/cni"},
		{Path: unitsDir + "multi-user.target.wants/kubelet.service", Link: "../kubelet.service"},
	}
	for _, unit := range maskedUnits {
		files = append(files, imagefile.File{Path: unitsDir + unit, Link: "/dev/null"})
	}
	release, _ := kubebin.ReleaseOf(version)
	systemdCgroup := release.Compare(systemdDriverSince) >= 0
	placeholders := strings.NewReplacer("@PAUSE_IMAGE@", pauseImage, "@SYSTEMD_CGROUP@", strconv.FormatBool(systemdCgroup))
	err := fs.WalkDir(tree, "tree", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := tree.ReadFile(path)
		text := placeholders.Replace(string(content))
		files = append(files, imagefile.File{Path: strings.TrimPrefix(path, "tree/"), Executable: strings.HasPrefix(text, "#!"), Text: text})
		return err
	})
	return files, err
}
