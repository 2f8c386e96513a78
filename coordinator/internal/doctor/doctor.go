// Package doctor checks a set-up, and gives the fix for each finding. Its report holds no secret.
package doctor

import (
	"context"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"drover.dev/drover/coordinator/internal/accounts"
	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/market"
	"drover.dev/drover/coordinator/internal/mesh"
	"drover.dev/drover/coordinator/internal/presence"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

// patience bounds each check, so that one that hangs is a finding.
const patience = 15 * time.Second

// Doctor runs on the leader.
type Doctor struct {
	Store    *store.Store
	View     *kube.View
	Presence *presence.Board
	Mesh     *mesh.Mesh
	Accounts *accounts.Accounts
	Market   *market.Market
	// Issue has the cluster sign a kubelet's certificate.
	Issue func(ctx context.Context, m *api.Machine, request []byte) ([]byte, error)
	// Connect opens and closes a TCP connection, and returns the address that took it.
	Connect func(ctx context.Context, hostPort string) (netip.Addr, error)
}

// report collects the findings of one check.
type report struct {
	check    string
	findings []api.Finding
}

func (r *report) add(level api.Level, fix, format string, args ...any) {
	r.findings = append(r.findings, api.Finding{Check: r.check, Level: level, Message: scrub(fmt.Sprintf(format, args...)), Fix: fix})
}

func (r *report) fail(fix, format string, args ...any) { r.add(api.Broken, fix, format, args...) }
func (r *report) warn(fix, format string, args ...any) { r.add(api.Warned, fix, format, args...) }

// otherwise says what is in order, if nothing has been found.
func (r *report) otherwise(format string, args ...any) {
	if len(r.findings) == 0 {
		r.add(api.Passed, "", format, args...)
	}
}

// secretLike matches a URL's password and query, an access key's ID, and any long run that could be a key or a token.
var secretLike = regexp.MustCompile(`(://)[^/@\s]+@|\?[\w.-]+=\S+|\bA[KS]IA[0-9A-Z]{16}\b|[A-Za-z0-9+_]{26,}[\w+/=.-]*|[A-Za-z0-9+/]{40,}`)

// scrub takes what may be a secret out of others' words.
func scrub(text string) string { return secretLike.ReplaceAllString(text, "${1}[removed]") }

// some names a few of many.
func some[T ~string](names []T) string {
	const shown = 5
	words := make([]string, 0, shown+1)
	for _, name := range names[:min(len(names), shown)] {
		words = append(words, string(name))
	}
	if len(names) > shown {
		words = append(words, fmt.Sprintf("and %d more", len(names)-shown))
	}
	return strings.Join(words, ", ")
}

// Examine runs every check that costs nothing.
func (d *Doctor) Examine(ctx context.Context) []api.Finding {
	type check struct {
		name string
		run  func(context.Context, *store.State, *report)
	}
	checks := []check{{"kubernetes", d.checkKubernetes}, {"permissions", d.checkPermissions}}
	if d.View.Trouble() == nil {
		checks = append(checks, []check{
			{"certificates", d.checkSigning}, {"addresses", d.checkRanges}, {"pod network", d.checkPodNetwork}, {"network policy", d.checkPolicy},
			{"services", d.checkKubeProxy}, {"control plane", d.checkControlPlane}, {"cloud controller", d.checkCloudController},
		}...)
	}
	checks = append(checks, []check{{"overlay", d.checkOverlay}, {"coordinator", d.checkCoordinator}, {"credentials", d.checkCredentials}, {"quota", d.checkQuota}}...)
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	state, found := d.Store.State(), make([][]api.Finding, len(checks))
	var running sync.WaitGroup
	for i, c := range checks {
		running.Go(func() {
			r := report{check: c.name}
			c.run(ctx, state, &r)
			found[i] = r.findings
		})
	}
	running.Wait()
	return slices.Concat(found...)
}
