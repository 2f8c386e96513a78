package labtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"drover.dev/drover/lab/internal/supplies"
)

// OpenTofu installs the provider from `make provider` in a directory, and returns the command that runs tofu there.
func (l *Lab) OpenTofu(ctx context.Context, dir string) (command string, err error) {
	root, rootErr := Checkout()
	cache, cacheErr := supplies.Default(os.Stderr)
	if err := errors.Join(rootErr, cacheErr); err != nil {
		return "", err
	}
	bin, binErr := cache.OpenTofu(ctx)
	// With a mirror as the only way to install, no registry is asked.
	writeErr := os.WriteFile(filepath.Join(dir, ".tofurc"), fmt.Appendf(nil, "provider_installation {\n filesystem_mirror { path = %q }\n}\n", dir+"/plugins"), 0o600)
	_, err = l.Try(fmt.Sprintf("make -C %s -o provider install-provider PLUGINS=%s/plugins", root, dir), "")
	return fmt.Sprintf("cd %s; HOME=$PWD TF_CLI_CONFIG_FILE=$PWD/.tofurc PATH=$PWD:$PATH TF_CLI_ARGS=-no-color TF_INPUT=0 %s/tofu", dir, bin), errors.Join(binErr, writeErr, err)
}
