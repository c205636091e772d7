package mor

import "github.com/tarnlake/tarn/internal/manifest"

// CheckSums checks every byte of a file against its checksums. Unlike Verify it decodes no page, and leaves the
// caches alone.
func (s *Store) CheckSums(t manifest.TableID, ref manifest.File) error {
	if ref.Kind != manifest.Inline {
		s.descriptors.forget(s.Path(t, ref)) // an open file would hide that its name is gone
	}
	f, err := s.load(t, ref)
	if err != nil {
		return err
	}
	if err := f.verifyBytes(0, f.rootStart, f.before); err != nil {
		return err
	}
	return f.verifyBytes(f.rootEnd, ref.Size, f.after)
}
