package store

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
)

// Format is the version of the lake's layout and of the timeline's records.
const Format = 1

const formatText = "tarn lake, format %d\n"

// Dir returns the folder of a lake's timeline.
func Dir(lake string) string { return filepath.Join(lake, "timeline") }

// LockPath returns the file that a lake's owner keeps locked.
func LockPath(lake string) string { return filepath.Join(Dir(lake), "lock") }

func formatPath(lake string) string { return filepath.Join(Dir(lake), "format") }

// Exists reports whether a folder is a lake, and refuses one of a newer format.
func Exists(fsys disk.FS, lake string) (bool, error) {
	text, err := readSigned(fsys, formatPath(lake))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		if !hasTables(fsys, lake) {
			return false, nil
		}
		// Another process may have made the lake meanwhile.
		if text, err = readSigned(fsys, formatPath(lake)); errors.Is(err, fs.ErrNotExist) {
			err = fault.Corruptf("%s is missing: the folder is a backup that was cut off, or else a lake to restore from a backup", formatPath(lake))
		}
	}
	if err != nil {
		return false, err
	}
	var format int
	if _, err := fmt.Sscanf(text, formatText, &format); err != nil {
		return false, damaged(formatPath(lake))
	}
	if format > Format {
		return false, fault.Invalidf("the lake in %s has format %d, and this tarn reads up to format %d; use a newer tarn", lake, format, Format)
	}
	return true, nil
}

// hasTables reports whether a folder has the data of a lake, which a new timeline would take for leftovers.
func hasTables(fsys disk.FS, lake string) bool {
	names, _ := fsys.List(filepath.Join(lake, "data"))
	for _, name := range names {
		if _, err := strconv.ParseUint(name, 10, 64); err == nil {
			return true
		}
	}
	return false
}

// Declare makes a folder with a new store into a lake.
func (s *Store) Declare() error {
	lake := filepath.Dir(s.dir)
	if err := disk.WriteFile(s.fs, formatPath(lake), signed(fmt.Appendf(nil, formatText, Format))); err != nil {
		return err
	}
	return s.fs.SyncDir(s.dir)
}
