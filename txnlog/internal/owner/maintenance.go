package owner

import (
	"slices"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/manifest"
)

// The operations by which maintenance records its work.
var (
	// Install applies those rewrites whose inputs are still as they were.
	Install = tableStep(68, 0, (*step).install)
	// SetBuckets changes how many buckets a new partition of an extensible table starts with.
	SetBuckets = tableEdit(69, 0, (*step).setBuckets)
	// Publish replaces a table's publication.
	Publish = tableEdit(79, 0, (*step).publish)
	// SetFailure records the last error of maintenance.
	SetFailure = tableEdit(80, needsRoom, (*step).setFailure)
)

// InstallRequest has at most one rewrite for each file group.
type InstallRequest struct {
	Rewrites []manifest.Rewrite `cbor:"Rewrites,omitzero"`
}

// Installed says of each rewrite whether it was applied.
type Installed struct {
	Applied []bool `cbor:"Applied,omitzero"`
}

// SetBucketsRequest changes nothing unless the count is still From.
type SetBucketsRequest struct {
	To   int `cbor:"Number,omitzero"`
	From int `cbor:"From,omitzero"`
}

// PublishRequest has the new publication.
type PublishRequest struct {
	Publication *manifest.Publication `cbor:"Publication,omitzero"`
}

// SetFailureRequest has an error's text, or none to clear it.
type SetFailureRequest struct {
	Message string `cbor:"Name,omitzero"`
}

func (s *step) install(t *table, q InstallRequest, a *Installed) error {
	var e manifest.Edit
	a.Applied = make([]bool, len(q.Rewrites))
	for i := range q.Rewrites {
		r := &q.Rewrites[i]
		if err := s.checkUnswept(r.Outputs); err != nil {
			return err
		}
		if a.Applied[i] = t.tip.Fits(r); a.Applied[i] {
			e.Rewrites = append(e.Rewrites, *r)
		}
	}
	if len(e.Rewrites) == 0 {
		return nil
	}
	return s.editOnly(t, e)
}

func (s *step) setBuckets(t *table, q SetBucketsRequest) error {
	if t.tip.Index != manifest.ExtensibleIndex || t.tip.Buckets != q.From || q.To > limit.Buckets {
		return nil
	}
	return s.editOnly(t, manifest.Edit{Buckets: q.To})
}

func (s *step) setFailure(t *table, q SetFailureRequest) error {
	if t.tip.Failure == nil && q.Message == "" {
		return nil
	}
	return s.editOnly(t, manifest.Edit{Failure: &manifest.Failure{Time: s.Now().UnixMicro(), Message: q.Message}})
}

func (s *step) publish(t *table, q PublishRequest) error {
	if q.Publication == nil {
		return fault.Invalidf("publishing needs a publication")
	}
	if slices.ContainsFunc(q.Publication.Files, func(f manifest.File) bool { return s.swept[f.ID] }) {
		return errSwept
	}
	return s.editOnly(t, manifest.Edit{Publication: q.Publication})
}
