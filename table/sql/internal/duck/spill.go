//go:build cgo

package duck

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const (
	spillPrefix = "tarn-sql-"
	filePrefix  = "duckdb_temp_" // of all that belongs in such a folder
)

// spill is a private folder, in the temporary one, for what outgrows DuckDB's memory. It is locked while it is in
// use, and only the holder of the lock removes it. So one that can be locked was left by a process that was killed.
type spill struct {
	path string // empty if there is no folder
	lock *os.File
}

// newSpill makes a folder, and removes those that were left. Without one, queries that fit in memory can still run.
func newSpill() spill {
	removeStaleSpills()
	for {
		path, err := os.MkdirTemp("", spillPrefix)
		if err != nil {
			return spill{}
		}
		s, err := lockSpill(path)
		if err == nil {
			return s
		}
		// Another process may have taken it for a leftover. If nothing can be locked here, none will.
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.EWOULDBLOCK) {
			return spill{path: path}
		}
	}
}

// TempDir makes a private folder that goes when the database does, even if the process is killed.
func (db *Database) TempDir() (string, error) { return os.MkdirTemp(db.spill.path, filePrefix) }

func lockSpill(path string) (spill, error) {
	lock, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return spill{}, err
	}
	if err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
		_, err = os.Lstat(path) // the last holder may have removed it since it was opened
	}
	if err != nil {
		return spill{}, errors.Join(err, lock.Close())
	}
	return spill{path, lock}, nil
}

func removeStaleSpills() {
	entries, _ := os.ReadDir(os.TempDir())
	for _, e := range entries {
		if number, ok := strings.CutPrefix(e.Name(), spillPrefix); !ok || strings.Trim(number, "0123456789") != "" {
			continue
		}
		if info, err := e.Info(); err != nil || !isOwn(info) {
			continue
		}
		if s, err := lockSpill(filepath.Join(os.TempDir(), e.Name())); err == nil {
			_ = s.remove() // the next Open tries again
		}
	}
}

func isOwn(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid()
}

// remove removes DuckDB's files and then the folder. A file of anyone else's stays, whatever its folder is called.
func (s spill) remove() error {
	if s.lock != nil {
		defer s.lock.Close()
	}
	entries, _ := os.ReadDir(s.path)
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), filePrefix) {
			_ = os.RemoveAll(filepath.Join(s.path, e.Name())) // a failure shows below
		}
	}
	if err := os.Remove(s.path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
