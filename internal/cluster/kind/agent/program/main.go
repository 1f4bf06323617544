// The agent is the container of a spec's pod on a real kubelet. It follows the script in its pod's annotation, as
// the fleet does.
//
// It reads the pod from the API server, because a kubelet stops updating downward API volumes once a pod is being
// deleted. It is built from this one file on the user's machine, so it imports only the standard library.
package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
)

// These constants repeat internal/daemonset/script and the image's layout. A test keeps them in sync.
const (
	annotation = "rollcall.test/script"
	address    = ":8099"
	signalled  = "got SIGTERM"
	accessFile = "/access.json"
)

// script is the annotation's value. Fate is the simulated behaviour, and Start and Stop are how long each takes.
type script struct{ Fate, Start, Stop string }

type metadata struct {
	Annotations       map[string]string
	DeletionTimestamp string
}

// podState is what the agent knows about its own pod.
type podState struct {
	script
	deleting, gone bool
}

func main() {
	term := make(chan os.Signal, 1)
	signal.Notify(term, syscall.SIGTERM)
	updates := make(chan podState)
	go watchForever(updates)
	var ready atomic.Bool
	go func() {
		log.Fatal(http.ListenAndServe(address, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if !ready.Load() {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		})))
	}()

	state := <-updates
	began := time.Now()
	var signalledAt time.Time
	for {
		started := time.Since(began) >= parseDuration(state.Start)
		ready.Store(started && (state.Fate == "" || state.Fate == "ready"))
		stopped := !signalledAt.IsZero() && time.Since(signalledAt) >= parseDuration(state.Stop)
		switch {
		case state.gone, started && state.Fate == "succeed":
			return
		case started && (state.Fate == "crash" || state.Fate == "fail"):
			os.Exit(1)
		// The script that counts is the one at the deletion, which the watch may show after the signal has come.
		case stopped && (state.deleting || time.Since(signalledAt) > 5*time.Second):
			return
		}
		select {
		case state = <-updates:
		case <-term:
			signalledAt = time.Now()
			if err := os.WriteFile("/dev/termination-log", []byte(signalled), 0o644); err != nil {
				log.Print(err)
			}
		case <-time.After(200 * time.Millisecond):
		}
	}
}

func parseDuration(text string) time.Duration {
	d, _ := time.ParseDuration(text)
	return d
}

// watchForever sends each state of the pod, beginning with the present one.
func watchForever(updates chan<- podState) {
	var access struct {
		URL, Token string
		CA         []byte
	}
	text, err := os.ReadFile(accessFile)
	if err == nil {
		err = json.Unmarshal(text, &access)
	}
	if err != nil {
		log.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(access.CA)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}}}
	get := func(path string) (*http.Response, error) {
		request, err := http.NewRequest(http.MethodGet, access.URL+"/api/v1/namespaces/"+os.Getenv("POD_NAMESPACE")+path, nil)
		if err != nil {
			return nil, err
		}
		request.Header.Set("Authorization", "Bearer "+access.Token)
		return client.Do(request)
	}
	for {
		log.Print(watch(get, updates))
		time.Sleep(time.Second)
	}
}

func watch(get func(path string) (*http.Response, error), updates chan<- podState) error {
	name := os.Getenv("POD_NAME")
	stream, err := get("/pods?watch=true&fieldSelector=metadata.name%3D" + name)
	if err != nil {
		return err
	}
	defer stream.Body.Close()
	if stream.StatusCode != http.StatusOK {
		return fmt.Errorf("watching the pod: %s", stream.Status)
	}
	// A watch says nothing about a pod that was gone before it began.
	single, err := get("/pods/" + name)
	if err != nil {
		return err
	}
	single.Body.Close()
	if single.StatusCode == http.StatusNotFound {
		updates <- podState{gone: true}
	}
	for events := json.NewDecoder(stream.Body); ; {
		var event struct {
			Type   string
			Object struct{ Metadata metadata }
		}
		if err := events.Decode(&event); err != nil {
			return fmt.Errorf("the watch ended: %w", err)
		}
		if event.Type == "ERROR" {
			return errors.New("the watch ended with an ERROR event")
		}
		next := podState{deleting: event.Object.Metadata.DeletionTimestamp != "", gone: event.Type == "DELETED"}
		if text := event.Object.Metadata.Annotations[annotation]; text != "" {
			if err := json.Unmarshal([]byte(text), &next.script); err != nil {
				return err
			}
		}
		updates <- next
	}
}
