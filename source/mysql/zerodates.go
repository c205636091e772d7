package mysql

import (
	"errors"
	"sync"

	"github.com/tarnlake/tarn/source/internal/catalog"
	"github.com/tarnlake/tarn/source/internal/mirror"
)

// errZeroDate is no failure: the value was added, as NULL.
var errZeroDate = errors.New("a zero date")

// zeroDates has the columns in which zero dates were met, so that each is named once. It is safe for concurrent use.
type zeroDates struct {
	mu   sync.Mutex
	met  map[[3]string]bool
	news []string
}

func (z *zeroDates) add(t *catalog.Table, column int) {
	z.mu.Lock()
	defer z.mu.Unlock()
	if key := [3]string{t.Schema, t.Name, t.Columns[column].Name}; !z.met[key] {
		z.met[key], z.news = true, append(z.news, t.FullName()+"."+key[2])
	}
}

func (z *zeroDates) takeNew() (columns []string) {
	z.mu.Lock()
	defer z.mu.Unlock()
	columns, z.news = z.news, nil
	return columns
}

// valueError returns what an error of adding a value means for the mirror, which for a zero date is nil.
func (s *server) valueError(t *catalog.Table, column int, err error) error {
	if errors.Is(err, errZeroDate) {
		s.zeroDates.add(t, column)
		return nil
	} else if s.Passing(err) { // the server could not be asked about a character
		return err
	}
	return mirror.ValueError(t, column, err)
}
