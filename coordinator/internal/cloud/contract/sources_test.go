package contract

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/coordinator/internal/cloud/drivers"
	"drover.dev/drover/pkg/api"
)

// furnishHost gives this process an account's credentials in the cloud's usual source, and none from anywhere else.
func furnishHost(e *emulated, credentials api.Credentials) {
	dir := e.TempDir()
	profiles := "[drover]\naws_access_key_id = " + credentials.AccessKeyID + "\naws_secret_access_key = " + credentials.SecretAccessKey
	for variable, text := range map[string]string{
		"AWS_SHARED_CREDENTIALS_FILE": profiles, "AWS_CONFIG_FILE": "", "GOOGLE_APPLICATION_CREDENTIALS": credentials.ServiceAccountKey,
	} {
		e.must(os.WriteFile(filepath.Join(dir, variable), []byte(text), 0o600))
		e.Setenv(variable, filepath.Join(dir, variable))
	}
	e.Setenv("HCLOUD_TOKEN", credentials.Token)
}

func TestOnlyAnAmbientAccountUsesTheHostsCredentials(t *testing.T) {
	onEach(t, func(e *emulated) {
		cfg := e.cloud.config("ours")
		furnishHost(e, cfg.Credentials)
		cfg.Credentials = api.Credentials{}
		_, err := drivers.New(e.cloud.Provider, cfg)
		e.wantProblem(err, map[bool]string{true: "credentials.token", false: "credentials"}[e.cloud.Provider == api.Hetzner])
		cfg.Ambient, cfg.Profile = true, "drover"
		driver, err := drivers.New(e.cloud.Provider, cfg)
		e.must(err)
		_, err = driver.Regions(e.ctx)
		e.must(err)
	})
}

func TestAGCPFileThatIsNotAServiceAccountsKeyIsRefused(t *testing.T) {
	on(t, api.GCP, func(e *emulated) {
		cfg := e.cloud.config("ours")
		cfg.Credentials.ServiceAccountKey = `{"type": "authorized_user", "client_id": "a", "client_secret": "b", "refresh_token": "c"}`
		_, err := drivers.New(api.GCP, cfg)
		e.wantProblem(err, "credentials")
	})
}

// lateReader looks at the end of a request's body while the answer is being read, as net/http may.
type lateReader struct{ next http.RoundTripper }

func (l lateReader) RoundTrip(r *http.Request) (*http.Response, error) {
	body := r.Body
	sent, _ := io.ReadAll(body)
	r.Body = io.NopCloser(bytes.NewReader(sent))
	response, err := l.next.RoundTrip(r)
	if err == nil {
		response.Body = io.NopCloser(io.MultiReader(readAfter{body}, response.Body))
	}
	return response, err
}

type readAfter struct{ body io.Reader }

func (r readAfter) Read([]byte) (int, error) {
	if _, err := io.Copy(io.Discard, r.body); err != nil {
		return 0, errors.New("use of closed network connection")
	}
	return 0, io.EOF
}

func TestAnAWSAnswerThatComesBeforeItsRequestIsFinishedWithIsRead(t *testing.T) {
	on(t, api.AWS, func(e *emulated) {
		cfg := e.cloud.config("ours")
		cfg.Transport = lateReader{cfg.Transport}
		driver, err := drivers.New(api.AWS, cfg)
		e.must(err)
		_, err = driver.Offers(e.ctx, e.region, cloud.Needs{})
		e.must(err)
	})
}
