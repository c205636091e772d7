package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
)

const sealName = "seal"

// signed appends a line with the checksum of text.
func signed(text []byte) []byte { return fmt.Appendf(text, "%016x\n", xxhash.Sum64(text)) }

// readSigned returns the text of a file that signed made.
func readSigned(fsys disk.FS, path string) (string, error) {
	data, err := disk.ReadFile(fsys, path)
	if err != nil {
		return "", err
	}
	text := data[:max(len(data)-len("0123456789abcdef\n"), 0)]
	if !bytes.Equal(signed(bytes.Clone(text)), data) {
		return "", damaged(path)
	}
	return string(text), nil
}

func damaged(path string) error {
	return fault.Corruptf("%s is damaged or missing; restore the lake from a backup", path)
}

// sealLine describes one file. A table file has checksums of its own, so that its size is enough.
func (s *Store) sealLine(name string) (string, error) {
	path := filepath.Join(s.dir, name)
	if strings.HasSuffix(name, ".sst") {
		info, err := s.fs.Stat(path)
		if err != nil {
			return "", err
		}
		return fmt.Sprintf("%s %d\n", name, info.Size()), nil
	}
	data, err := disk.ReadFile(s.fs, path)
	return fmt.Sprintf("%s %d %016x\n", name, len(data), xxhash.Sum64(data)), err
}

// writeSeal vouches for the files of a store that was flushed and closed. Its logs are empty by then, and are removed.
func (s *Store) writeSeal() error {
	names, err := s.fs.List(s.dir)
	if err != nil {
		return err
	}
	var text []byte
	for _, name := range names {
		var line string
		switch {
		// An old manifest that a killed process left may have a tail that was never synced.
		case strings.HasSuffix(name, ".log"), strings.HasPrefix(name, "MANIFEST-") && !isManifest(name, names):
			err = s.fs.Remove(filepath.Join(s.dir, name))
		case strings.HasSuffix(name, ".sst"), strings.HasPrefix(name, "MANIFEST-"), strings.HasPrefix(name, "OPTIONS-"),
			strings.HasPrefix(name, "marker."):
			line, err = s.sealLine(name)
		}
		if err != nil {
			return err
		}
		text = append(text, line...)
	}
	// A seal that is lost in a crash only leaves the store as any crash does.
	return disk.WriteFile(s.fs, filepath.Join(s.dir, sealName), signed(text))
}

// isManifest reports whether a name is of a manifest that a marker points to.
func isManifest(name string, names []string) bool {
	return strings.HasPrefix(name, "MANIFEST-") && slices.ContainsFunc(names, func(marker string) bool {
		return strings.HasPrefix(marker, "marker.manifest.") && strings.HasSuffix(marker, "."+name)
	})
}

// checkSeal reports whether the store is sealed, or which of its files is not as the seal says.
func (s *Store) checkSeal() (bool, error) {
	text, err := readSigned(s.fs, filepath.Join(s.dir, sealName))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	for want := range strings.Lines(text) {
		name, _, _ := strings.Cut(want, " ")
		got, err := s.sealLine(filepath.Base(name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false, err
		}
		if err != nil || got != want {
			return false, damaged(filepath.Join(s.dir, name))
		}
	}
	return true, nil
}

// unseal removes the seal. That needs no sync: Pebble only adds files until it switches manifests, and failStopFS
// syncs the folder before that.
func (s *Store) unseal() error {
	if err := s.fs.Remove(filepath.Join(s.dir, sealName)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Seal closes a writable store, which frees the space of its logs, and opens it again for reading. It must not run
// beside any other call.
func (s *Store) Seal() error {
	err := s.closeAndSeal()
	if s.Failed() != nil {
		return s.Failed()
	}
	sealed, unread := s.checkSeal() // without a seal it is taken to have crashed, which is safe
	s.sealed = sealed
	return cmp.Or(err, unread, s.open(reading))
}
