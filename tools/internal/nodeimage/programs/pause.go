//go:build ignore

// Command pause holds a pod's namespaces open until it is told to stop.
package main

import (
	"os"
	"os/signal"
	"syscall"
)

func main() {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT)
	// A pod that shares its process namespace hands its orphans to pause. This has the kernel reap them.
	signal.Ignore(syscall.SIGCHLD)
	<-stop
}
