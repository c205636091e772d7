package owner

import (
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/manifest"
)

func (s *step) install(t *table) error {
	var e manifest.Edit
	s.r.Applied = make([]bool, len(s.q.Rewrites))
	for i := range s.q.Rewrites {
		r := &s.q.Rewrites[i]
		if err := s.checkUnswept(r.Outputs); err != nil {
			return err
		}
		if s.r.Applied[i] = t.tip.Fits(r); s.r.Applied[i] {
			e.Rewrites = append(e.Rewrites, *r)
		}
	}
	if len(e.Rewrites) == 0 {
		return nil
	}
	return s.simply(t, e)
}

func (s *step) setBuckets(t *table) error {
	if t.tip.Index != manifest.ExtensibleIndex || int64(t.tip.Buckets) != s.q.From || s.q.Number > limit.Buckets {
		return nil
	}
	return s.simply(t, manifest.Edit{Buckets: int(s.q.Number)})
}

func (s *step) fail(t *table) error {
	if t.tip.Failure == nil && s.q.Name == "" {
		return nil
	}
	return s.simply(t, manifest.Edit{Failure: &manifest.Failure{Time: s.Now().UnixMicro(), Message: s.q.Name}})
}
