package about

import (
	"testing"
	"testing/fstest"

	. "github.com/onsi/gomega"
)

func TestTheTightestCgroupLimitsTheFreeMemory(t *testing.T) {
	g, root := NewWithT(t), fstest.MapFS{}
	g.Expect(withinCgroups(root, 5000)).To(BeEquivalentTo(5000))
	for name, text := range map[string]string{
		"proc/self/cgroup":                       "0::/pod/container\n",
		"sys/fs/cgroup/pod/container/memory.max": "max\n",
		"sys/fs/cgroup/pod/memory.max":           "4000\n",
		"sys/fs/cgroup/pod/memory.current":       "1500\n",
		"sys/fs/cgroup/pod/memory.stat":          "anon 900\ninactive_file 500\n",
	} {
		root[name] = &fstest.MapFile{Data: []byte(text)}
	}
	g.Expect(withinCgroups(root, 5000)).To(BeEquivalentTo(3000))
	g.Expect(withinCgroups(root, 2000)).To(BeEquivalentTo(2000))
}
