package hardware

import (
	"os"
	"strings"
)

// Release is what /etc/os-release says.
type Release struct {
	ID, Version, Name string
}

// ReadRelease names the host's operating system.
func ReadRelease() (Release, error) {
	text, err := os.ReadFile("/etc/os-release")
	values := map[string]string{}
	for line := range strings.Lines(string(text)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		values[key] = strings.Trim(value, `"'`)
	}
	return Release{ID: values["ID"], Version: values["VERSION_ID"], Name: values["PRETTY_NAME"]}, err
}
