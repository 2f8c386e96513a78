// Package artifacts caches node software, so that machines fetch it from the coordinator: upstream refuses some cloud
// addresses. Nothing enters the cache unless it matches upstream's checksum.
package artifacts

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"

	"drover.dev/drover/pkg/agentapi"
)

const indexFile = "index.json"

// Cache holds releases in a directory.
type Cache struct {
	Dir string
	// Mirror is the URL under which upstream's hosts and paths are found. Empty means upstream itself.
	Mirror string

	fetching singleflight.Group
}

func (c *Cache) dirOf(r Release) string {
	return filepath.Join(c.Dir, fmt.Sprintf("%s-%s-%s", r.Component, r.Version, r.Arch))
}

// Path returns the file of a program that Programs has listed.
func (c *Cache) Path(r Release, program agentapi.Program) string {
	return filepath.Join(c.dirOf(r), program.Name)
}

// Programs lists a release's executables, fetching them first if need be.
func (c *Cache) Programs(ctx context.Context, r Release) ([]agentapi.Program, error) {
	index := filepath.Join(c.dirOf(r), indexFile)
	_, err, _ := c.fetching.Do(index, func() (any, error) {
		if _, err := os.Stat(index); err == nil {
			return r, nil
		}
		// Others wait for this download, so it outlives the caller that began it.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Minute)
		defer cancel()
		return r, c.fetch(ctx, r)
	})
	if err != nil {
		return nil, fmt.Errorf("the coordinator cannot fetch %s %s for %s: %w", r.Component, r.Version, r.Arch, err)
	}
	data, err := os.ReadFile(index)
	if err != nil {
		return nil, err
	}
	var programs []agentapi.Program
	err = json.Unmarshal(data, &programs)
	return programs, err
}

func (c *Cache) get(ctx context.Context, location string) (io.ReadCloser, error) {
	url := cmp.Or(strings.TrimRight(c.Mirror, "/"), "https:/") + "/" + location
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("%s answers %s", request.URL.Redacted(), response.Status), response.Body.Close())
	}
	return response.Body, nil
}

func (c *Cache) digest(ctx context.Context, from source) (string, error) {
	body, err := c.get(ctx, from.sums)
	if err != nil {
		return "", err
	}
	defer body.Close()
	sums, err := io.ReadAll(io.LimitReader(body, 1<<20))
	if err != nil {
		return "", err
	}
	return from.digestIn(sums)
}

func (c *Cache) fetch(ctx context.Context, r Release) error {
	from, err := r.source()
	if err != nil {
		return err
	}
	want, err := c.digest(ctx, from)
	if err != nil {
		return err
	}
	body, err := c.get(ctx, from.file)
	if err != nil {
		return err
	}
	defer body.Close()
	staging := c.dirOf(r) + ".partial"
	if err := errors.Join(os.RemoveAll(staging), os.MkdirAll(staging, 0o700)); err != nil {
		return err
	}
	defer os.RemoveAll(staging) //nolint:errcheck // the next fetch removes it too
	hash := sha256.New()
	programs, err := unpack(io.TeeReader(body, hash), from, string(r.Component), staging)
	if err != nil {
		return err
	}
	// An archive's reader stops short of its padding.
	if _, err := io.Copy(hash, body); err != nil {
		return err
	}
	if got := hex.EncodeToString(hash.Sum(nil)); got != want {
		return fmt.Errorf("%s has the checksum %s instead of %s", from.file, got, want)
	}
	index, err := json.Marshal(programs)
	if err != nil {
		return err
	}
	if _, err := save(strings.NewReader(string(index)), staging, indexFile); err != nil {
		return err
	}
	return os.Rename(staging, c.dirOf(r))
}

func unpack(body io.Reader, from source, name, dir string) ([]agentapi.Program, error) {
	if from.programs == nil {
		program, err := save(body, dir, name)
		return []agentapi.Program{program}, err
	}
	unzipped, err := gzip.NewReader(body)
	if err != nil {
		return nil, err
	}
	var programs []agentapi.Program
	for archive := tar.NewReader(unzipped); len(programs) < len(from.programs); {
		header, err := archive.Next()
		if err != nil {
			return nil, fmt.Errorf("look for %s in %s: %w", strings.Join(from.programs, ", "), from.file, err)
		}
		if name := path.Base(header.Name); slices.Contains(from.programs, name) {
			program, err := save(archive, dir, name)
			if err != nil {
				return nil, err
			}
			programs = append(programs, program)
		}
	}
	return programs, nil
}

func save(content io.Reader, dir, name string) (agentapi.Program, error) {
	file, err := os.Create(filepath.Join(dir, name))
	if err != nil {
		return agentapi.Program{}, err
	}
	hash := sha256.New()
	_, err = io.Copy(io.MultiWriter(file, hash), content)
	return agentapi.Program{Name: name, SHA256: hex.EncodeToString(hash.Sum(nil))}, errors.Join(err, file.Sync(), file.Close())
}
