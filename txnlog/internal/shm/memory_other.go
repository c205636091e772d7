//go:build !linux

package shm

import (
	"errors"
	"os"
)

// Create fails on this system.
func Create(uint64) (*Writer, error) { return nil, errors.ErrUnsupported }

// Map fails on this system.
func Map(*os.File) (*Reader, error) { return nil, errors.ErrUnsupported }
