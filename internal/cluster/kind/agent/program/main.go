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
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
)

// These repeat internal/daemonset/script and the image's layout. A test keeps them in step.
const (
	annotation = "rollcall.test/script"
	address    = ":8099"
	signalled  = "got SIGTERM"
	accessFile = "/access.json"
)

type script struct{ Fate, Start, Stop string }

type pod struct {
	Metadata struct {
		Annotations       map[string]string
		DeletionTimestamp string
	}
}

// news is a state of the agent's own pod.
type news struct {
	script
	deleting, gone bool
}

func main() {
	term := make(chan os.Signal, 1)
	signal.Notify(term, syscall.SIGTERM)
	updates := make(chan news)
	go follow(updates)
	var ready atomic.Bool
	go func() {
		log.Fatal(http.ListenAndServe(address, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if !ready.Load() {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		})))
	}()

	now, began := <-updates, time.Now()
	var stopping time.Time
	for {
		started := time.Since(began) >= duration(now.Start)
		ready.Store(started && (now.Fate == "" || now.Fate == "ready"))
		switch {
		case now.gone, started && now.Fate == "succeed":
			return
		case started && (now.Fate == "crash" || now.Fate == "fail"):
			os.Exit(1)
		// The script that counts is the one at the deletion, which the watch may show after the signal has come.
		case !stopping.IsZero() && time.Since(stopping) >= duration(now.Stop) && (now.deleting || time.Since(stopping) > 5*time.Second):
			return
		}
		select {
		case now = <-updates:
		case <-term:
			stopping = time.Now()
			if err := os.WriteFile("/dev/termination-log", []byte(signalled), 0o644); err != nil {
				log.Print(err)
			}
		case <-time.After(200 * time.Millisecond):
		}
	}
}

func duration(text string) time.Duration {
	d, _ := time.ParseDuration(text)
	return d
}

// follow sends each state of the pod, beginning with the present one.
func follow(updates chan<- news) {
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
	for ; ; time.Sleep(time.Second) {
		log.Print(watch(get, updates))
	}
}

func watch(get func(path string) (*http.Response, error), updates chan<- news) error {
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
		updates <- news{gone: true}
	}
	for events := json.NewDecoder(stream.Body); ; {
		var event struct {
			Type   string
			Object pod
		}
		if err := events.Decode(&event); err != nil || event.Type == "ERROR" {
			return fmt.Errorf("the watch ended: %w", err)
		}
		next := news{deleting: event.Object.Metadata.DeletionTimestamp != "", gone: event.Type == "DELETED"}
		if text := event.Object.Metadata.Annotations[annotation]; text != "" {
			if err := json.Unmarshal([]byte(text), &next.script); err != nil {
				return err
			}
		}
		updates <- next
	}
}
