// Package credentials reads a cloud's credentials from the files and variables that the cloud's own tools use.
//
// No error quotes what was read.
package credentials

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"drover.dev/drover/pkg/api"
)

// maxFile is far above any key's size.
const maxFile = 256 << 10

// Source says where to look.
type Source struct {
	// File is a path, "-" for Stdin, or empty for the environment.
	File  string
	Stdin io.Reader
	// Profile is the section of an AWS profiles file.
	Profile string
}

// Read returns a provider's credentials.
func (s Source) Read(provider api.Provider) (c api.Credentials, err error) {
	if s.Profile != "" && (provider != api.AWS || s.File == "") {
		return c, errors.New("--profile is for AWS, and goes with --credentials-file or --ambient")
	}
	var variables string
	switch provider {
	case api.Hetzner:
		c.Token, variables = os.Getenv("HCLOUD_TOKEN"), "HCLOUD_TOKEN"
	case api.AWS:
		c.AccessKeyID, c.SecretAccessKey, variables = os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY"), "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
	case api.GCP:
		variables = "GOOGLE_APPLICATION_CREDENTIALS"
		s.File = cmp.Or(s.File, os.Getenv(variables))
	default:
		return c, fmt.Errorf("%q is not a provider: use hetzner, aws or gcp", provider)
	}
	if s.File != "" {
		return s.parse(provider)
	}
	if c == (api.Credentials{}) {
		return c, fmt.Errorf("no credentials: pass --credentials-file, set %s, or pass --ambient to use the coordinator's own", variables)
	}
	return c, nil
}

func (s Source) parse(provider api.Provider) (api.Credentials, error) {
	text, err := s.text()
	switch {
	case err != nil:
		return api.Credentials{}, err
	case provider == api.GCP:
		return api.Credentials{ServiceAccountKey: text}, nil
	case provider == api.Hetzner && len(strings.Fields(text)) != 1:
		return api.Credentials{}, fmt.Errorf("%s must hold the token and nothing else", s.File)
	case provider == api.Hetzner:
		return api.Credentials{Token: text}, nil
	}
	var c api.Credentials
	switch {
	case strings.HasPrefix(text, "{"):
		c = fromJSON(text)
	case strings.Contains(text, "["):
		c = fromProfiles(text, cmp.Or(s.Profile, "default"))
	default:
		c = fromCSV(text)
	}
	if c.AccessKeyID == "" || c.SecretAccessKey == "" {
		return c, fmt.Errorf("found no access key in %s: give the console's CSV with one key, the output of `aws iam create-access-key`, or a profiles file and --profile", s.File)
	}
	return c, nil
}

func (s Source) text() (string, error) {
	from := s.Stdin
	if s.File != "-" {
		file, err := os.Open(s.File)
		if err != nil {
			return "", err
		}
		defer file.Close()
		from = file
	}
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(from, unicode.BOMOverride(transform.Nop)), maxFile+1))
	if len(data) > maxFile {
		return "", fmt.Errorf("%s is over %d KiB, so it is not a credentials file", s.File, maxFile>>10)
	}
	return strings.TrimSpace(string(data)), err
}

func fromJSON(text string) api.Credentials {
	var output struct{ AccessKey api.Credentials }
	_ = json.Unmarshal([]byte(text), &output) // the caller reports that no key was found
	return api.Credentials{AccessKeyID: output.AccessKey.AccessKeyID, SecretAccessKey: output.AccessKey.SecretAccessKey}
}

func fromProfiles(text, profile string) (c api.Credentials) {
	wanted := false
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(line, "=")
		value, _, _ = strings.Cut(strings.TrimSpace(value), " ") // a comment may follow
		key, value = strings.TrimSpace(key), strings.Trim(value, `"'`)
		switch {
		case strings.HasPrefix(key, "["):
			wanted = strings.TrimSpace(strings.TrimPrefix(strings.Trim(key, "[]"), "profile ")) == profile
		case wanted && strings.EqualFold(key, "aws_access_key_id"):
			c.AccessKeyID = value
		case wanted && strings.EqualFold(key, "aws_secret_access_key"):
			c.SecretAccessKey = value
		}
	}
	return c
}

func fromCSV(text string) (c api.Credentials) {
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil || len(rows) != 2 {
		return c
	}
	cell := func(title string) string {
		if at := slices.IndexFunc(rows[0], func(t string) bool { return strings.EqualFold(strings.TrimSpace(t), title) }); at >= 0 {
			return strings.TrimSpace(rows[1][at])
		}
		return ""
	}
	return api.Credentials{AccessKeyID: cell("Access key ID"), SecretAccessKey: cell("Secret access key")}
}
