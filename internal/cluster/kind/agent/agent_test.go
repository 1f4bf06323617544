package agent

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/rollcall/rollcall/internal/daemonset/script"
)

func TestTheProgramAgreesWithTheScriptsAndTheImage(t *testing.T) {
	for _, word := range []string{
		script.Annotation, script.Signalled, fmt.Sprint(":", script.AgentPort), "/" + accessFile,
		string(script.Ready), string(script.Crash), string(script.Succeed), string(script.Fail),
	} {
		if !bytes.Contains(source, fmt.Appendf(nil, "%q", word)) {
			t.Errorf("the program doesn't have %q", word)
		}
	}
}
