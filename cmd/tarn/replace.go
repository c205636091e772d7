package main

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// replaceFile writes a file whole or leaves it as it was. A device, a pipe or a link is written in place.
func replaceFile(path string, write func(io.Writer) error) error {
	old, err := os.Lstat(path)
	if err == nil && !old.Mode().IsRegular() {
		return writeInPlace(path, write)
	}
	temporary := filepath.Join(filepath.Dir(path), ".tarn-"+rand.Text())
	f, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return cannotWrite(path, err)
	}
	defer os.Remove(temporary)
	defer f.Close()
	if old != nil {
		if err := f.Chmod(old.Mode().Perm()); err != nil {
			return cannotWrite(path, err)
		}
	}
	if err := write(f); err != nil {
		if inFile, ok := errors.AsType[*fs.PathError](err); ok && inFile.Path == temporary {
			return cannotWrite(path, err)
		}
		return err
	}
	if err := f.Close(); err != nil {
		return cannotWrite(path, err)
	}
	return os.Rename(temporary, path)
}

func writeInPlace(path string, write func(io.Writer) error) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
	if err != nil {
		return cannotWrite(path, err)
	}
	return cmp.Or(write(standardOutput{file: f}), f.Close())
}

// cannotWrite names the user's file, whichever was being written for it.
func cannotWrite(path string, err error) error {
	if inFile, ok := errors.AsType[*fs.PathError](err); ok {
		err = inFile.Err
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}
