package seal

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAKeyFileOpensHoweverItWasSaved(t *testing.T) {
	key, err := NewKey(Generate())
	if err != nil {
		t.Fatal(err)
	}
	sealed, digits := key.Seal("here", []byte("secret")), strings.TrimSpace(string(key.Text()))
	if _, err := key.Open("elsewhere", sealed); err == nil {
		t.Error("a secret opens for another purpose")
	}
	read := func(text string) (*Key, error) {
		path := filepath.Join(t.TempDir(), "seal.key")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return ReadKey(path)
	}
	for _, text := range []string{digits, "\ufeff" + digits + "\r\n", " " + strings.ToUpper(digits) + "\n\n", "\xff\xfe" + strings.Join(strings.Split(digits, ""), "\x00") + "\x00"} {
		again, err := read(text)
		if err != nil {
			t.Fatal(err)
		}
		if secret, _ := again.Open("here", sealed); string(secret) != "secret" {
			t.Errorf("%q is read as another key", text)
		}
	}
	if _, err := read(digits[2:]); err == nil || strings.Contains(err.Error(), digits[2:]) {
		t.Errorf("a key that is cut short: %v", err)
	}
}
