package notice_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/notice"
)

// service answers in process, so that no address is ever dialled.
type service http.HandlerFunc

func (s service) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	s(recorder, r)
	return recorder.Result(), nil
}

func wait(t *testing.T, provider api.Provider, s service) (time.Time, error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	w := notice.Watcher{Provider: provider, URL: "http://metadata.invalid/", Transport: s, Interval: notice.Interval}
	return w.Wait(ctx)
}

func TestAnAWSNoticeIsSeenAtOnceThoughTokensRunOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		given, tokens := time.Now().Add(150*time.Second), 0
		reclaimAt, err := wait(t, api.AWS, func(w http.ResponseWriter, r *http.Request) {
			switch token := fmt.Sprint("minute-", time.Now().Minute()); {
			case r.Method == http.MethodPut && r.URL.Path == "/latest/api/token" && r.Header.Get("X-Aws-Ec2-Metadata-Token-Ttl-Seconds") != "":
				tokens++
				_, _ = fmt.Fprint(w, token)
			case r.Header.Get("X-Aws-Ec2-Metadata-Token") != token:
				w.WriteHeader(http.StatusUnauthorized)
			case r.URL.Path != "/latest/meta-data/spot/instance-action" || time.Now().Before(given):
				w.WriteHeader(http.StatusNotFound)
			default:
				_, _ = fmt.Fprintf(w, `{"action": "terminate", "time": %q}`, given.Add(2*time.Minute).Format(time.RFC3339))
			}
		})
		if err != nil || !reclaimAt.Equal(given.Add(2*time.Minute)) || time.Since(given) > notice.Interval || tokens != 3 {
			t.Errorf("saw %s after %s with %d tokens: %v", reclaimAt, time.Since(given), tokens, err)
		}
	})
}

func TestAGCPNoticeIsTakenToLeaveThirtySeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		given := time.Now().Add(time.Minute)
		reclaimAt, err := wait(t, api.GCP, func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.Header.Get("Metadata-Flavor") != "Google" || r.URL.Path != "/computeMetadata/v1/instance/preempted":
				w.WriteHeader(http.StatusForbidden)
			case time.Now().Before(given):
				_, _ = fmt.Fprint(w, "FALSE")
			default:
				_, _ = fmt.Fprint(w, "TRUE\n")
			}
		})
		if err != nil || !reclaimAt.Equal(given.Add(30*time.Second)) {
			t.Errorf("reclaim at %s for a notice at %s: %v", reclaimAt, given, err)
		}
	})
}

func TestABrokenServiceIsNoNotice(t *testing.T) {
	for name, s := range map[string]service{
		"an error":    func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "TRUE", http.StatusServiceUnavailable) },
		"a web page":  func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "<html>TRUE</html>") },
		"empty JSON":  func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "{}") },
		"no endpoint": http.NotFound,
		"a redirect": func(w http.ResponseWriter, r *http.Request) {
			if r.Host != "metadata.invalid" {
				t.Errorf("asked %s", r.Host)
			}
			http.Redirect(w, r, "http://elsewhere.invalid/", http.StatusFound)
		},
	} {
		for _, provider := range []api.Provider{api.AWS, api.GCP} {
			synctest.Test(t, func(t *testing.T) {
				if at, err := wait(t, provider, s); err == nil {
					t.Errorf("%s on %s was taken for a notice of %s", name, provider, at)
				}
			})
		}
	}
}
