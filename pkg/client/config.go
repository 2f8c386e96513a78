package client

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"sigs.k8s.io/yaml"

	"drover.dev/drover/pkg/documents"
)

// Config is the content of the CLI's configuration file.
type Config struct {
	Servers []string `json:"servers"`
	Token   string   `json:"token"`
	// CA is the coordinator's authority in PEM.
	CA string `json:"ca"`

	// memory is the file that keeps the members' addresses from one run to the next, if there is one.
	memory string
}

// ConfigPath returns where the configuration file is looked for.
func ConfigPath() (string, error) {
	if path := os.Getenv("DROVER_CONFIG"); path != "" {
		return path, nil
	}
	dir, err := os.UserConfigDir()
	return filepath.Join(dir, "drover", "config.yaml"), err
}

// LoadConfig reads the configuration file, if there is one, and lets DROVER_SERVER, DROVER_TOKEN and DROVER_CA
// override it.
func LoadConfig() (Config, error) {
	var cfg Config
	// Without a home directory there is no file, and the environment may still be enough.
	path, noHome := ConfigPath()
	if noHome == nil {
		var err error
		if cfg, err = readConfig(path); err != nil {
			return cfg, err
		}
	}
	if servers := os.Getenv("DROVER_SERVER"); servers != "" {
		cfg.Servers = strings.Fields(strings.ReplaceAll(servers, ",", " "))
	}
	if token := strings.TrimSpace(os.Getenv("DROVER_TOKEN")); token != "" {
		cfg.Token = token
	}
	if file := os.Getenv("DROVER_CA"); file != "" {
		ca, err := os.ReadFile(file)
		if err == nil {
			ca, err = documents.Text(file, bytes.NewReader(ca))
		}
		if err != nil {
			return cfg, fmt.Errorf("DROVER_CA: %w", err)
		}
		cfg.CA = string(ca)
	}
	if len(cfg.Servers) == 0 || cfg.Token == "" || cfg.CA == "" {
		return cfg, fmt.Errorf("no coordinator is configured: set DROVER_SERVER, DROVER_TOKEN and DROVER_CA, or copy the file that `drover-coordinator init` wrote to %s", path)
	}
	if cache, err := os.UserCacheDir(); err == nil {
		cfg.memory = filepath.Join(cache, "drover", fmt.Sprintf("members-%.8x", sha256.Sum256([]byte(strings.Join(cfg.Servers, ",")+cfg.CA))))
	}
	return cfg, nil
}

// known and remember pass over errors: without the file, the configured addresses still work.
func (c Config) known() []string {
	data, _ := os.ReadFile(c.memory)
	return strings.Fields(string(data))
}

func (c Config) remember(servers []string) {
	if c.memory != "" && os.MkdirAll(filepath.Dir(c.memory), 0o700) == nil {
		_ = os.WriteFile(c.memory, []byte(strings.Join(servers, "\n")+"\n"), 0o600)
	}
}

// SaveCA replaces the authority where LoadConfig finds it, and returns that file's path.
func SaveCA(pem string) (string, error) {
	if file := os.Getenv("DROVER_CA"); file != "" {
		return file, os.WriteFile(file, []byte(pem), 0o600)
	}
	path, err := ConfigPath()
	if err != nil {
		return "", err
	}
	cfg, err := readConfig(path)
	if err != nil {
		return path, err
	}
	cfg.CA = pem
	data, err := yaml.Marshal(cfg)
	if err != nil {
		return path, err
	}
	return path, os.WriteFile(path, data, 0o600)
}

func readConfig(path string) (cfg Config, err error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return cfg, err
	}
	if err := yaml.UnmarshalStrict(data, &cfg); err != nil {
		return cfg, fmt.Errorf("%s: %w", path, err)
	}
	return cfg, nil
}
