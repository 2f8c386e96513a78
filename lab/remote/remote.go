// Package remote starts, steers and stops a lab from another process: drover-lab's commands, tests and benchmarks.
package remote

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/client"
)

// Options say what lab to start.
type Options struct {
	Simulated bool           `json:"simulated"`
	Clouds    []api.Provider `json:"clouds"`
	// Catalog is a CSV file that replaces the clouds' own price lists.
	Catalog      string `json:"catalog"`
	Coordinators int    `json:"coordinators"`
	// BootTime is how long a simulated machine takes to reach its agent, if not the usual half second.
	BootTime time.Duration `json:"bootTime"`
	// RestartAfter is how long a simulated lab's coordinator stays dead, if not the usual second.
	RestartAfter time.Duration `json:"restartAfter"`
	// StandIn puts a Kubernetes in memory in the place of a simulated lab's control plane. It has no scheduler.
	StandIn bool `json:"standIn"`
	// NoFleets leaves applying Fleets to the caller.
	NoFleets bool `json:"noFleets"`
	ClusterNetwork
	// Bin holds Drover's programs, and Dist its debs.
	Bin  string `json:"bin"`
	Dist string `json:"dist"`
}

// Info is how to reach what runs in a lab.
type Info struct {
	Simulated  bool          `json:"simulated"`
	Kubeconfig string        `json:"kubeconfig"`
	Drover     client.Config `json:"drover"`
	CAFile     string        `json:"caFile"`
	Image      string        `json:"image"`
	// Path holds the directories of drover and kubectl.
	Path []string `json:"path"`
}

// Environment returns the variables with which drover and kubectl reach the lab.
func (i Info) Environment() []string {
	return []string{
		"KUBECONFIG=" + i.Kubeconfig, "DROVER_SERVER=" + strings.Join(i.Drover.Servers, ","), "DROVER_TOKEN=" + i.Drover.Token,
		"DROVER_CA=" + i.CAFile, "DROVER_LAB_IMAGE=" + i.Image, "PATH=" + strings.Join(append(i.Path, os.Getenv("PATH")), ":"),
	}
}

// Lab is the directory of a lab, running or not.
type Lab string

// Default returns the lab that DROVER_LAB_DIR names, or the one in the user's cache.
func Default() (Lab, error) {
	if dir := os.Getenv("DROVER_LAB_DIR"); dir != "" {
		dir, err := filepath.Abs(dir)
		return Lab(dir), err
	}
	dir, err := os.UserCacheDir()
	return Lab(filepath.Join(dir, "drover-lab", "run")), err
}

// Path returns a file in the lab's directory.
func (l Lab) Path(name string) string { return filepath.Join(string(l), name) }

// Socket is where the lab takes commands.
func (l Lab) Socket() string { return l.Path("lab.sock") }

// Command is something that a lab does on request, with its input and output.
type Command[In, Out any] string

// None is the input or output of a Command that has none.
type None struct{}

// Injection replaces a cloud's faults.
type Injection struct {
	Cloud  api.Provider    `json:"cloud"`
	Faults emulator.Faults `json:"faults"`
}

// Leader names the leading coordinator, for Kill.
const Leader = "leader"

// The commands of every lab.
const (
	GetInfo Command[None, Info]                   = "info"
	Servers Command[None, []emulator.Server]      = "servers"
	Stats   Command[api.Provider, emulator.Stats] = "stats"
	Inject  Command[Injection, None]              = "inject"
	// Kill powers a machine off, or ends the Leader with SIGKILL. A coordinator is started again after a second.
	Kill Command[string, None] = "kill"
)

// Call runs the command in a lab.
func (c Command[In, Out]) Call(ctx context.Context, l Lab, in In) (out Out, err error) {
	body, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://lab/"+string(c), bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", l.Socket())
	}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return out, fmt.Errorf("no lab is running in %s: start one with `drover-lab up`: %w", l, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		message, _ := io.ReadAll(response.Body)
		return out, errors.New(strings.TrimSpace(string(message)))
	}
	err = json.NewDecoder(response.Body).Decode(&out)
	return out, err
}

// Handle makes a lab answer the command.
func (c Command[In, Out]) Handle(mux *http.ServeMux, handle func(context.Context, In) (Out, error)) {
	mux.HandleFunc("POST /"+string(c), func(w http.ResponseWriter, r *http.Request) {
		var in In
		var out Out
		err := json.NewDecoder(r.Body).Decode(&in)
		if err == nil {
			out, err = handle(r.Context(), in)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		_ = json.NewEncoder(w).Encode(out) // the caller has hung up
	})
}
