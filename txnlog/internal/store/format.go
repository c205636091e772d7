package store

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
)

// A lake's format is the version of its layout and of the timeline's records. It is 1 until a table uses a
// manifest.Feature.
const (
	FirstFormat  = 1
	NewestFormat = 2
)

const formatText = "tarn lake, format %d\n"

// Dir returns the folder of a lake's timeline.
func Dir(lake string) string { return filepath.Join(lake, "timeline") }

// LockPath returns the file that a lake's owner keeps locked.
func LockPath(lake string) string { return filepath.Join(Dir(lake), "lock") }

func formatPath(lake string) string { return filepath.Join(Dir(lake), "format") }

// Exists reports whether a folder is a lake, and refuses one of a newer format.
func Exists(fsys disk.FS, lake string) (bool, error) {
	_, err := readFormat(fsys, lake)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		if !hasTables(fsys, lake) {
			return false, nil
		}
		// Another process may have made the lake meanwhile.
		if _, err = readFormat(fsys, lake); errors.Is(err, fs.ErrNotExist) {
			err = fault.Corruptf("%s is missing: the folder is a backup or a recovery that was cut off, or else a lake to restore from a backup", formatPath(lake))
		}
	}
	return err == nil, err
}

// Undeclared reports whether a folder is sure to have no format, not even a damaged or a newer one.
func Undeclared(fsys disk.FS, lake string) bool {
	_, err := fsys.Stat(formatPath(lake))
	return errors.Is(err, fs.ErrNotExist)
}

func readFormat(fsys disk.FS, lake string) (format int, _ error) {
	text, err := readSigned(fsys, formatPath(lake))
	if err != nil {
		return 0, err
	}
	if _, err := fmt.Sscanf(text, formatText, &format); err != nil {
		return 0, damaged(formatPath(lake))
	}
	if format > NewestFormat {
		return 0, fault.Invalidf("the lake in %s has format %d, and this tarn reads up to format %d; use a newer tarn", lake, format, NewestFormat)
	}
	return format, nil
}

// hasTables reports whether a folder has the data of a lake, which a new timeline would take for leftovers.
func hasTables(fsys disk.FS, lake string) bool {
	names, _ := fsys.List(filepath.Join(lake, "data"))
	return slices.ContainsFunc(names, func(name string) bool {
		_, err := strconv.ParseUint(name, 10, 64)
		return err == nil
	})
}

// Declare durably gives the lake a format. That makes a folder with a new store into a lake.
func (s *Store) Declare(format int) error {
	if err := disk.WriteFile(s.fs, formatPath(filepath.Dir(s.dir)), signed(fmt.Appendf(nil, formatText, format))); err != nil {
		return err
	}
	if err := s.fs.SyncDir(s.dir); err != nil {
		return err
	}
	s.format.Store(int32(format))
	return nil
}

// Format returns the lake's format.
func (s *Store) Format() int { return int(s.format.Load()) }
