// Package world is a running lab: a cluster, the clouds, and a coordinator set up as an operator would do it.
package world

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"drover.dev/drover/lab/backend"
	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/lab/internal/container"
	"drover.dev/drover/lab/internal/supplies"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/client"
)

// World is one lab.
type World struct {
	lab      remote.Lab
	options  remote.Options
	cache    supplies.Cache
	progress io.Writer
	commands *http.ServeMux

	backend backend.Backend
	// machines is nil when the machines are simulated.
	machines *container.Fleet
	supplies supplies.Machines
	// publish makes an API reachable for the coordinator, and returns its URL.
	publish    func(name string, handler http.Handler) (string, error)
	killLeader func(context.Context) error
	clouds     map[api.Provider]*emulator.Cloud
	drover     *client.Client
	info       remote.Info
	cleanUp    []func()
}

// Serve builds the lab and keeps it until ctx ends. It closes progress once the lab takes commands.
func Serve(ctx context.Context, lab remote.Lab, progress io.WriteCloser) error {
	w := &World{lab: lab, progress: progress, commands: http.NewServeMux(), clouds: map[api.Provider]*emulator.Cloud{}}
	defer func() {
		for _, undo := range w.cleanUp {
			undo()
		}
	}()
	if err := w.build(ctx); err != nil {
		// The machines stay until the lab is taken down, so that a failed start can be looked into.
		slog.Error(err.Error())
		_ = progress.Close()
		<-ctx.Done()
		return nil
	}
	w.handleCommands()
	w.handleHostCommands()
	w.handleCloudCommands()
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", lab.Socket())
	if err := errors.Join(err, os.Chmod(lab.Socket(), 0o600)); err != nil {
		return err
	}
	serve(ctx, listener, w.commands)
	if err := progress.Close(); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

func serve(ctx context.Context, listener net.Listener, handler http.Handler) {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	context.AfterFunc(ctx, func() { _ = server.Close() })
}

func (w *World) say(format string, args ...any) { _, _ = fmt.Fprintf(w.progress, format+"\n", args...) }

func (w *World) build(ctx context.Context) error {
	data, err := os.ReadFile(w.lab.Path(remote.OptionsFile))
	if err := errors.Join(err, json.Unmarshal(data, &w.options)); err != nil {
		return err
	}
	if w.cache, err = supplies.Default(w.progress); err != nil {
		return err
	}
	kubernetes, err := w.cache.Kubernetes(ctx, supplies.KubernetesVersion)
	if err != nil {
		return err
	}
	w.info = remote.Info{
		Simulated: w.options.Simulated, Kubeconfig: w.lab.Path("kubeconfig"), CAFile: w.lab.Path("drover-ca.crt"),
		Image: image, Path: []string{w.options.Bin, kubernetes},
	}
	start := w.startReal
	if w.options.Simulated {
		start = w.startSimulated
	}
	if err := start(ctx); err != nil {
		return err
	}
	if err := os.WriteFile(w.info.CAFile, []byte(w.info.Drover.CA), 0o600); err != nil {
		return err
	}
	if w.drover, err = client.New(w.info.Drover); err != nil {
		return err
	}
	return w.openClouds(ctx)
}

func (w *World) handleCommands() {
	remote.GetInfo.Handle(w.commands, func(context.Context, remote.None) (remote.Info, error) { return w.info, nil })
	remote.BootPeer.Handle(w.commands, w.bootPeer)
	remote.Kill.Handle(w.commands, func(ctx context.Context, name string) (remote.None, error) {
		if name == remote.Leader {
			return remote.None{}, w.killLeader(ctx)
		}
		if _, err := w.drover.Machine(ctx, api.MachineName(name)); err != nil {
			return remote.None{}, err
		}
		return remote.None{}, w.backend.PowerOff(ctx, name)
	})
}
