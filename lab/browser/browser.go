// Package browser drives a real Chromium through chromedriver, for tests of the dashboard.
package browser

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"drover.dev/drover/lab/internal/controlplane"
	"drover.dev/drover/lab/internal/run"
	"drover.dev/drover/lab/internal/supplies"
)

// object is a message of the WebDriver protocol.
type object = map[string]any

// Browser is one window. It reaches 127.0.0.1 and nothing else.
type Browser struct {
	url    string
	driver *run.Process
}

// Start opens a window, with its profile and log in dir.
func Start(ctx context.Context, dir string) (*Browser, error) {
	cache, cacheErr := supplies.Default(os.Stderr)
	address, addressErr := controlplane.FreeAddress(ctx)
	if err := errors.Join(cacheErr, addressErr, cache.HostPackages(ctx, map[string]string{"chromedriver": "chromium-driver"})); err != nil {
		return nil, err
	}
	_, port, _ := net.SplitHostPort(address)
	driver, err := run.Start(exec.CommandContext(context.WithoutCancel(ctx), "chromedriver", "--port="+port), filepath.Join(dir, "chromedriver.log"))
	if err != nil {
		return nil, err
	}
	flags := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--hide-scrollbars", "--user-data-dir=" + filepath.Join(dir, "profile"),
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	b := &Browser{url: "http://" + address, driver: driver}
	var session struct{ SessionID string }
	// The driver takes a moment to listen.
	_ = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		err = b.send(ctx, http.MethodPost, "/session", object{"capabilities": object{"alwaysMatch": object{
			"acceptInsecureCerts": true, "goog:chromeOptions": object{"args": flags}, "goog:loggingPrefs": object{"browser": "ALL"}, "timeouts": object{"implicit": 30000},
		}}}, &session)
		return err == nil, nil
	})
	if err != nil {
		driver.Kill()
		return nil, err
	}
	b.url += "/session/" + session.SessionID
	return b, nil
}

// Close ends Chromium and its driver.
func (b *Browser) Close() error {
	defer b.driver.Kill()
	return b.send(context.Background(), http.MethodDelete, "", object{}, nil)
}

func (b *Browser) send(ctx context.Context, method, path string, in object, out any) error {
	body, err := json.Marshal(in)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, method, b.url+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		var failure struct{ Value struct{ Message string } }
		return errors.Join(json.NewDecoder(response.Body).Decode(&failure), fmt.Errorf("%s %s: %s", path, body, failure.Value.Message))
	}
	return json.NewDecoder(response.Body).Decode(&struct{ Value any }{out})
}

// Open goes to an address.
func (b *Browser) Open(ctx context.Context, url string) error {
	return b.send(ctx, http.MethodPost, "/url", object{"url": url}, nil)
}

// Eval returns the value of a JavaScript expression, after waiting for it if it is a promise.
func (b *Browser) Eval[T any](ctx context.Context, expression string) (value T, err error) {
	err = b.send(ctx, http.MethodPost, "/execute/sync", object{"script": "return " + expression, "args": []string{}}, &value)
	return value, err
}

// onElement waits for an element that matches an XPath, and sends it a command.
func (b *Browser) onElement(ctx context.Context, xpath, command string, in object) error {
	var element map[string]string
	if err := b.send(ctx, http.MethodPost, "/element", object{"using": "xpath", "value": xpath}, &element); err != nil {
		return err
	}
	const idKey = "element-6066-11e4-a52e-4f735466cecf"
	return b.send(ctx, http.MethodPost, "/element/"+element[idKey]+command, in, nil)
}

// Click clicks as a mouse would.
func (b *Browser) Click(ctx context.Context, xpath string) error {
	return b.onElement(ctx, xpath, "/click", object{})
}

// Enter is the key of that name, for Type.
const Enter = "\ue007"

// Type focuses an element and presses keys.
func (b *Browser) Type(ctx context.Context, xpath, keys string) error {
	return b.onElement(ctx, xpath, "/value", object{"text": keys})
}

// Clear empties an input.
func (b *Browser) Clear(ctx context.Context, xpath string) error {
	return b.onElement(ctx, xpath, "/clear", object{})
}

// Resize sets the size of the page.
func (b *Browser) Resize(ctx context.Context, width, height int) error {
	return b.send(ctx, http.MethodPost, "/goog/cdp/execute", object{
		"cmd": "Emulation.setDeviceMetricsOverride", "params": object{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false},
	}, nil)
}

// Screenshot returns the page as PNG.
func (b *Browser) Screenshot(ctx context.Context) (png []byte, err error) {
	err = b.send(ctx, http.MethodGet, "/screenshot", object{}, &png)
	return png, err
}

// Faults returns the script errors and policy violations since the last call.
func (b *Browser) Faults(ctx context.Context) (faults []string, err error) {
	var entries []struct{ Level, Source, Message string }
	err = b.send(ctx, http.MethodPost, "/se/log", object{"type": "browser"}, &entries)
	for _, entry := range entries {
		// A refusal by the API is logged too, and is the page's to show.
		if entry.Level == "SEVERE" && entry.Source != "network" {
			faults = append(faults, entry.Message)
		}
	}
	return faults, err
}
