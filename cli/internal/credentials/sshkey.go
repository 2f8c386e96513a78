package credentials

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/crypto/ssh"

	"drover.dev/drover/pkg/api"
)

// NewSSHKey writes a new private key to a file and its public key beside it, overwriting neither.
func NewSSHKey(path string) (api.SSHKey, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return "", err
	}
	block, blockErr := ssh.MarshalPrivateKey(private, "drover")
	key, keyErr := ssh.NewPublicKey(public)
	if err := errors.Join(blockErr, keyErr); err != nil {
		return "", err
	}
	if err := writeNew(path, pem.EncodeToMemory(block)); err != nil {
		return "", err
	}
	line := ssh.MarshalAuthorizedKey(key)
	if err := writeNew(path+".pub", line); err != nil {
		return "", errors.Join(err, os.Remove(path))
	}
	return api.SSHKey(api.SSHKey(line).Line()), nil
}

func writeNew(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and may be the only copy of a key: name another file", path)
	} else if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}
