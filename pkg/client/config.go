package client

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"sigs.k8s.io/yaml"
)

// Config is the content of the CLI's configuration file.
type Config struct {
	Servers []string `json:"servers"`
	Token   string   `json:"token"`
	// CA is the coordinator's authority in PEM.
	CA string `json:"ca"`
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
		data, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return cfg, err
		}
		if err := yaml.UnmarshalStrict(data, &cfg); err != nil {
			return cfg, fmt.Errorf("%s: %w", path, err)
		}
	}
	if servers := os.Getenv("DROVER_SERVER"); servers != "" {
		cfg.Servers = strings.Split(servers, ",")
	}
	if token := strings.TrimSpace(os.Getenv("DROVER_TOKEN")); token != "" {
		cfg.Token = token
	}
	if file := os.Getenv("DROVER_CA"); file != "" {
		ca, err := os.ReadFile(file)
		if err != nil {
			return cfg, fmt.Errorf("DROVER_CA: %w", err)
		}
		cfg.CA = string(ca)
	}
	if len(cfg.Servers) == 0 || cfg.Token == "" || cfg.CA == "" {
		return cfg, fmt.Errorf("no coordinator is configured: set DROVER_SERVER, DROVER_TOKEN and DROVER_CA, or copy the file that `drover-coordinator init` wrote to %s", path)
	}
	return cfg, nil
}
