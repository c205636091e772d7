package disk

import (
	"errors"
	"io/fs"
	"path/filepath"
	"syscall"
	"testing"
)

func TestAQuotaCountsAsAFullDisk(t *testing.T) {
	for errno, want := range map[syscall.Errno]bool{syscall.EDQUOT: true, syscall.ENOSPC: true, syscall.EIO: false} {
		cause := &fs.PathError{Op: "write", Path: "x", Err: errno}
		if err := orFull(cause); errors.Is(err, syscall.ENOSPC) != want || !errors.Is(err, errno) || err.Error() != cause.Error() {
			t.Errorf("%v became %#v", cause, err)
		}
	}
}

func TestALimitOnFileSizeCountsAsAFullDisk(t *testing.T) {
	f, err := OS{}.Create(filepath.Join(t.TempDir(), "x"))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	var was syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_FSIZE, &was); err != nil {
		t.Fatal(err)
	}
	const most = 1 << 20 // the limit is the whole process's, so it leaves room for the test's own log
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: most, Max: was.Max}); err != nil {
		t.Fatal(err)
	}
	_, appending := f.Write(make([]byte, most+1))
	_, placing := f.WriteAt([]byte{1}, most)
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &was); err != nil {
		t.Fatal(err)
	}
	for _, err := range []error{appending, placing} {
		if !errors.Is(err, syscall.ENOSPC) || !errors.Is(err, syscall.EFBIG) {
			t.Errorf("got %v", err)
		}
	}
}
