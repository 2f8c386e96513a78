package documents

import (
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the most that one file may hold.
const MaxSize = 256 << 20

// Text reads a file of UTF-8, or of UTF-16 with its byte order mark, as UTF-8. name is for error messages.
func Text(name string, from io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(from, MaxSize+1))
	if len(data) > MaxSize {
		return nil, fmt.Errorf("%s is over %d MiB: split it", name, MaxSize>>20)
	}
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return data, nil
}
