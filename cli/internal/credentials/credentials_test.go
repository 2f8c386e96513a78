package credentials

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/text/encoding/unicode"

	"drover.dev/drover/pkg/api"
)

const secret = "s3cr+t/=" //nolint:gosec // made up

func TestFilesAsTheCloudsAndEditorsWriteThem(t *testing.T) {
	key := api.Credentials{AccessKeyID: "ID", SecretAccessKey: secret}
	for name, tc := range map[string]struct {
		provider      api.Provider
		text, profile string
		want          api.Credentials
	}{
		"a token":             {api.Hetzner, secret + "\n", "", api.Credentials{Token: secret}},
		"a service account":   {api.GCP, `{"a": 1}` + "\n", "", api.Credentials{ServiceAccountKey: `{"a": 1}`}},
		"the console's CSV":   {api.AWS, "Access key ID,Secret access key\nID," + secret + "\n", "", key},
		"a new user's CSV":    {api.AWS, "User name,Password,Access key ID,Secret access key\ndrover,,ID," + secret + "\n", "", key},
		"the CLI's JSON":      {api.AWS, `{"AccessKey": {"AccessKeyId": "ID", "SecretAccessKey": "` + secret + `"}}`, "", key},
		"the default profile": {api.AWS, "# mine\n[default]\naws_access_key_id = \"ID\"  # new\naws_secret_access_key=" + secret + "\n[admin]\naws_access_key_id = NO\n", "", key},
		"a named profile":     {api.AWS, "[default]\naws_access_key_id = NO\n[profile drover]\naws_access_key_id = ID\naws_secret_access_key = " + secret, "drover", key},
	} {
		t.Run(name, func(t *testing.T) {
			wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(tc.text)
			for _, text := range []string{tc.text, "\ufeff" + strings.ReplaceAll(tc.text, "\n", "\r\n"), wide} {
				if got, err := (Source{File: "-", Stdin: strings.NewReader(text), Profile: tc.profile}).Read(tc.provider); err != nil || got != tc.want {
					t.Errorf("%q gave %#v: %v", text, got, err)
				}
			}
		})
	}
}

func TestWhatIsNotCredentialsIsRefusedWithoutBeingQuoted(t *testing.T) {
	for _, tc := range []struct {
		provider api.Provider
		text     string
	}{
		{api.Hetzner, "token = " + secret},
		{api.Hetzner, ""},
		{api.AWS, secret},
		{api.AWS, "[admin]\naws_access_key_id = ID\naws_secret_access_key = " + secret},
		{api.AWS, "Access key ID,Secret access key\nID," + secret + "\nOTHER," + secret},
		{api.GCP, strings.Repeat(secret, maxFile)},
		{"azure", secret},
	} {
		if _, err := (Source{File: "-", Stdin: strings.NewReader(tc.text)}).Read(tc.provider); err == nil || strings.Contains(err.Error(), secret) {
			t.Errorf("%s %.60q gave %v", tc.provider, tc.text, err)
		}
	}
}

func TestOnlyTheProvidersOwnVariablesAreRead(t *testing.T) {
	t.Setenv("HCLOUD_TOKEN", secret)
	t.Setenv("AWS_ACCESS_KEY_ID", "ID")
	t.Setenv("AWS_SECRET_ACCESS_KEY", secret)
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", "")
	for provider, want := range map[api.Provider]api.Credentials{api.Hetzner: {Token: secret}, api.AWS: {AccessKeyID: "ID", SecretAccessKey: secret}, api.GCP: {}} {
		if got, err := (Source{}).Read(provider); got != want || (err != nil) != (provider == api.GCP) {
			t.Errorf("%s gave %#v: %v", provider, got, err)
		}
	}
}

func TestANewSSHKeyIsAPairThatOverwritesNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "id")
	public, err := NewSSHKey(path)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := NewSSHKey(path); err == nil {
		t.Error("a second key overwrote the first")
	}
	private, _ := os.ReadFile(path)
	signer, err := ssh.ParsePrivateKey(private)
	if err != nil || ssh.FingerprintSHA256(signer.PublicKey()) != ssh.FingerprintSHA256(public.Public()) {
		t.Errorf("the file is not the private half of %s: %v", public, err)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the private key can be read by others: %v", err)
	}
}
