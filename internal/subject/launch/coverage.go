package launch

import (
	"fmt"
	"os"
	"time"

	"github.com/rollcall/rollcall/internal/artifacts/kubebuild"
	"github.com/rollcall/rollcall/internal/sys/proc"
)

// counterTimeout is how long a replica may take to write its coverage counters before it is killed all the same.
const counterTimeout = 10 * time.Second

// coveredInstance is a replica that was built with coverage counters. It writes them and kills itself when its pipe closes. A signal
// would not do, since a controller may take that as the cue to shut down in good order, which a spec about a crash must not allow.
type coveredInstance struct {
	processInstance
	pipe *os.File
}

func startCovered(command proc.Command, dir string) (Instance, error) {
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	command.Env = append(command.Env, "GOCOVERDIR="+dir, fmt.Sprint(kubebuild.CoverageFDVariable, "=", 3+len(command.Files)))
	command.Files = append(command.Files, theirs)
	process, err := proc.Start(command)
	if err != nil {
		ours.Close()
		return nil, err
	}
	return coveredInstance{processInstance{process}, ours}, nil
}

func (c coveredInstance) Stop() {
	c.pipe.Close()
	kill := time.AfterFunc(counterTimeout, c.Process.Stop)
	defer kill.Stop()
	_ = c.Exit() // It only says that the replica was killed.
	c.Process.Stop()
}
