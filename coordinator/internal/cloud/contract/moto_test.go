//go:build moto

package contract

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/coordinator/internal/cloud/drivers"
	"drover.dev/drover/lab/backend"
	"drover.dev/drover/pkg/api"
)

var motoServer = flag.String("moto", "moto_server", "the program that serves moto")

// ubuntu is what moto lacks of Canonical's images.
const ubuntu = `{"ami_id": "ami-0000000000000000%d", "state": "available", "public": true, "owner_id": "099720109477", "sriov": "simple",
 "root_device_type": "ebs", "root_device_name": "/dev/sda1", "description": "Ubuntu", "image_type": "machine", "platform": null, "architecture": %q,
 "name": "ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-%s-server-20260101", "virtualization_type": "hvm", "hypervisor": "xen", "image_location": "x"}`

// pricesAside sends EC2's calls to moto, and those for prices and quotas, which moto lacks, to the emulator.
type pricesAside struct{ emulator http.RoundTripper }

func (p pricesAside) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Header.Get("X-Amz-Target") != "" {
		return p.emulator.RoundTrip(r)
	}
	if err := r.ParseForm(); err != nil {
		return nil, err
	}
	// Nor can moto tag an image's disk as the image is made.
	maps.DeleteFunc(r.PostForm, func(key string, _ []string) bool {
		return r.PostForm.Get("Action") == "CreateImage" && strings.HasPrefix(key, "TagSpecification.2.")
	})
	body := r.PostForm.Encode()
	r.Body, r.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
	return http.DefaultTransport.RoundTrip(r)
}

func startMoto(t *testing.T) (url string) {
	t.Helper()
	images := filepath.Join(t.TempDir(), "images.json")
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err == nil {
		err = errors.Join(listener.Close(), os.WriteFile(images, fmt.Appendf(nil, "["+ubuntu+","+ubuntu+"]", 1, "x86_64", "amd64", 2, "arm64", "arm64"), 0o600))
	}
	if err != nil {
		t.Fatal(err)
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	moto := exec.CommandContext(t.Context(), *motoServer, "--host", "127.0.0.1", "--port", port)
	moto.Env = append(os.Environ(), "MOTO_AMIS_PATH="+images)
	if err := moto.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = moto.Wait() })
	return "http://" + listener.Addr().String()
}

// TestMoto runs the AWS driver against an EC2 that others have written.
func TestMoto(t *testing.T) {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	url, prices := startMoto(t), openWire(t, api.AWS, &backend.Inert{})
	for _, promise := range promises {
		t.Run(promise.name, func(t *testing.T) {
			a := newAccount(t.Context(), t, "us-east-1", "ours", func(id api.ClusterID) cloud.Driver {
				cfg := prices.config(id)
				cfg.Endpoint, cfg.Transport = url, pricesAside{cfg.Transport}
				driver, err := drivers.New(api.AWS, cfg)
				if err != nil {
					t.Fatal(err)
				}
				return driver
			})
			a.patience, a.ignoresTokens = time.Minute, true
			a.eventually("moto to start", func() error {
				_, err := a.Regions(a.ctx)
				return err
			})
			defer a.cleanUp()
			promise.check(a)
		})
	}
}
