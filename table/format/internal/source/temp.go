package source

import (
	"errors"
	"fmt"
	"os"
)

// Temp is a temporary file. It has no name, so it goes with the process, however that ends.
type Temp struct{ *os.File }

// NewTemp returns an empty temporary file.
func NewTemp() (*Temp, error) {
	f, err := os.CreateTemp("", "tarn-input-")
	if err != nil {
		return nil, fmt.Errorf("%w; set TMPDIR to a folder where input can be held", err)
	}
	if err := os.Remove(f.Name()); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return &Temp{f}, nil
}

// Close frees the file's space. A nil t is ignored.
func (t *Temp) Close() error {
	if t == nil {
		return nil
	}
	return t.File.Close()
}
