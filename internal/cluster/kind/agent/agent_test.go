package agent

import (
	"debug/elf"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/sys/credentials"
)

func TestTheProgramAgreesWithTheScriptsAndTheImage(t *testing.T) {
	for _, word := range []string{
		script.Annotation, script.Signalled, fmt.Sprint(":", script.AgentPort), "/" + accessFile,
		string(script.Ready), string(script.Crash), string(script.Succeed), string(script.Fail),
	} {
		if !strings.Contains(source, strconv.Quote(word)) {
			t.Errorf("the program doesn't have %q", word)
		}
	}
}

func TestTheAgentCompilesToAStaticLinuxExecutable(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs go build")
	}
	g := gomega.NewWithT(t)
	compiled, err := Compile(t.Context(), t.TempDir())
	g.Expect(err).NotTo(gomega.HaveOccurred())
	binary, err := elf.Open(compiled)
	g.Expect(err).NotTo(gomega.HaveOccurred())
	g.Expect(binary.Progs).NotTo(gomega.ContainElement(gomega.HaveField("Type", elf.PT_INTERP)))
	g.Expect(binary.Close()).To(gomega.Succeed())
	g.Expect(Pack(t.Context(), compiled, credentials.Access{})).To(gomega.BeARegularFile())
}
