package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
)

const tallyName = "tally"

// tally counts batches, so that a store without a seal cannot lose any in silence.
//
// Each batch sets a key with its number, and deletes that of the one before. So a second key shows that some are
// missing in between. A file has the number of the last that was durable, which shows that some are missing at the
// end. It is never synced: whichever of its contents outlives a power cut is true, if not the latest.
type tally struct {
	applied uint64
	clock   []byte // the value of that key: see Store.Clock

	mu    sync.Mutex
	file  disk.File // nil until the first note
	noted uint64
}

func tallyKey(n uint64) []byte { return binary.BigEndian.AppendUint64([]byte{'w'}, n) }

// number makes a batch the next one.
func (t *tally) number(b *Batch) {
	if t.applied > 0 {
		_ = b.batch.SingleDelete(tallyKey(t.applied), nil) // it and the key cancel out in the next flush
	}
	t.applied++
	b.number = t.applied
	b.Set(tallyKey(b.number), t.clock)
}

// Clock returns the time that SetClock last gave, in any process. There is none once a batch was written by a tarn that keeps
// no clock. Like SetClock, it must not run beside Batch.Apply.
func (s *Store) Clock() (micros int64, known bool) {
	if len(s.tally.clock) != 8 {
		return 0, false
	}
	return int64(binary.BigEndian.Uint64(s.tally.clock)), true
}

// SetClock has the batches from the next one on store a time.
func (s *Store) SetClock(micros int64) {
	s.tally.clock = binary.BigEndian.AppendUint64(s.tally.clock[:0], uint64(micros))
}

// note says that a batch is durable. A failure leaves a lower number, or none.
func (s *Store) note(n uint64) {
	t := &s.tally
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.file == nil {
		t.file, _ = s.fs.Create(filepath.Join(s.dir, tallyName))
	}
	if t.file != nil && n > t.noted {
		_, _ = t.file.WriteAt(signed(fmt.Appendf(nil, "%020d\n", n)), 0)
		t.noted = n
	}
}

func (t *tally) close() {
	if t.file != nil {
		_ = t.file.Close()
	}
	t.file, t.noted = nil, 0
}

// checkTally takes up the count of a store that has just been opened, and refuses it if batches are missing.
func (s *Store) checkTally() error {
	keys := 0
	s.tally.applied, s.tally.clock = 0, nil
	err := s.Scan(tallyKey(0), []byte{'w' + 1}, func(key, clock []byte) (bool, error) {
		s.tally.clock = slices.Clone(clock)
		keys, s.tally.applied = keys+1, binary.BigEndian.Uint64(key[len(key)-8:])
		return true, nil
	})
	if err != nil {
		return err
	} else if keys > 1 {
		return s.lost("restore the lake from a backup")
	}
	path := filepath.Join(s.dir, tallyName)
	text, err := readSigned(s.fs, path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fault.ErrCorrupt) {
		return err
	}
	if durable, _ := strconv.ParseUint(strings.TrimSpace(text), 10, 64); durable > s.tally.applied {
		return s.lost(fmt.Sprintf("restore the lake from a backup, or remove %s to go on without the last changes (%d)", path, durable-s.tally.applied))
	}
	return nil
}

// lost names the files that may have held the missing batches.
func (s *Store) lost(advice string) error {
	names, _ := s.fs.List(s.dir)
	suspects := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.HasSuffix(name, ".log") && !isManifest(name, names) })
	return fault.Corruptf("the timeline in %s has lost changes, by a missing .log file or by damage to one of %s; %s",
		s.dir, strings.Join(suspects, ", "), advice)
}
