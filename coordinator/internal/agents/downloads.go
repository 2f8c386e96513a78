package agents

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"drover.dev/drover/coordinator/internal/artifacts"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/web"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

// servePackage serves amd64.deb, arm64.deb and their .sha256.
func (s *Service) servePackage(w http.ResponseWriter, r *http.Request) {
	arch, kind, _ := strings.Cut(r.PathValue("file"), ".")
	if api.Arch(arch) != api.AMD64 && api.Arch(arch) != api.ARM64 || kind != "deb" && kind != "sha256" {
		web.Fail(w, api.Errorf(http.StatusNotFound, "the agent is packaged as amd64.deb and arm64.deb"))
		return
	}
	file, err := os.Open(filepath.Join(s.Packages, "drover-agent_"+arch+".deb"))
	if err != nil {
		web.Fail(w, api.Errorf(http.StatusNotFound, "the coordinator has no agent package for %s: check `packages` in its config.yaml", arch))
		return
	}
	defer file.Close()
	if kind == "deb" {
		http.ServeContent(w, r, "agent.deb", time.Time{}, file)
		return
	}
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		web.Fail(w, err)
		return
	}
	_, _ = fmt.Fprintf(w, "%x", hash.Sum(nil))
}

func (s *Service) serveArtifact(w http.ResponseWriter, r *http.Request, m *api.Machine) error {
	component := agentapi.Component(r.PathValue("component"))
	version, known := software(s.Store.State(), m)[component]
	if !known {
		return api.Errorf(http.StatusNotFound, "there is no component %q", component)
	}
	release := artifacts.Release{Component: component, Version: version, Arch: m.Arch}
	programs, err := s.Artifacts.Programs(r.Context(), release)
	if err != nil || r.PathValue("program") == "" {
		web.Reply(w, programs, err)
		return nil
	}
	for _, program := range programs {
		if program.Name == r.PathValue("program") {
			http.ServeFile(w, r, s.Artifacts.Path(release, program))
			return nil
		}
	}
	return api.Errorf(http.StatusNotFound, "%s has no program %q", component, r.PathValue("program"))
}

// Prefetch fills the cache while a machine's server is still being made, so that its agent does not wait for upstream.
func (s *Service) Prefetch(ctx context.Context) {
	tried := map[artifacts.Release]bool{}
	var fetching sync.WaitGroup
	defer fetching.Wait()
	wake.Loop(ctx, time.Hour, func(ctx context.Context) {
		state := s.Store.State()
		for _, m := range records.Living(state) {
			if !m.Phase.Starting() || m.Role != api.Worker {
				continue
			}
			for component, version := range software(state, m) {
				release := artifacts.Release{Component: component, Version: version, Arch: m.Arch}
				if tried[release] {
					continue
				}
				tried[release] = true
				fetching.Go(func() {
					if _, err := s.Artifacts.Programs(ctx, release); err != nil {
						slog.Warn("node software is not cached", "error", err)
					}
				})
			}
		}
	}, &s.Store.Changed)
}
