package write

import (
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
)

// Digests tell whether a replay has the changes that were committed. They are stored in the timeline, so nothing
// in this file may ever compute another number for the same rows.
//
// A row's hash is a sum over what it carries, and a digest a sum over rows. So neither depends on the order of
// columns or on where batches were cut.

// There are two kinds of digest, and a replay may match either. A writer that evolves its table leaves out a column
// until that has a value, so its replay may carry NULLs that the first write did not. It stores the second kind.
const (
	countsAllNulls = iota
	ignoresNullsOfAddedColumns
)

// rowHash is a row's hash for each kind of digest.
type rowHash [2]uint64

// digestKind returns the kind of digest that a writer stores.
func (o Options) digestKind() int {
	if o.Evolve {
		return ignoresNullsOfAddedColumns
	}
	return countsAllNulls
}

// hashRows returns a hash of each row's key, shape and carried values.
func hashRows(c *changes, t *manifest.Table, s *schema.Schema) []rowHash {
	hashes, values := make([]rowHash, c.rows), make([]uint64, c.rows)
	firstGroups := t.Schemas[0].AllGroups()
	for row := range hashes {
		shape := &c.shapes.List[c.shapeIndex(row)]
		groups := shape.Groups
		if shape.Delete && groups&firstGroups != 0 {
			groups &= firstGroups // a replay of it is also for the groups that were added since
		}
		hash := mix(mix(uint64(groups)) + uint64(bit(shape.Delete)))
		hashes[row] = rowHash{hash, hash}
	}
	carries := make([]bool, len(c.shapes.List))
	for i, id := range c.ids {
		alike := !s.Keyed() && !s.ByID(id).Default.Set // without a key or a default, a NULL is the same as no value
		for n, shape := range c.shapes.List {
			carries[n] = alike || s.IsKey(id) || shape.Carries(id)
		}
		v, salt := c.vectors[i], mix(uint64(id))
		valueHasher{t, s.Conversions.Of(id)}.hash(values, v, id)
		null := rowHash{mix(salt), mix(salt)}
		if alike {
			null = rowHash{}
		} else if t.Schemas[0].ByID(id) == nil {
			null[ignoresNullsOfAddedColumns] = 0
		}
		for row, value := range values {
			switch {
			case !carries[c.shapeIndex(row)]:
			case v.IsNull(row):
				hashes[row].add(null)
			default:
				hash := mix(mix(value) + salt + 1)
				hashes[row].add(rowHash{hash, hash})
			}
		}
	}
	return hashes
}

func (h *rowHash) add(part rowHash) { h[0], h[1] = h[0]+part[0], h[1]+part[1] }

// valueHasher hashes the values of one column.
type valueHasher struct {
	table *manifest.Table
	steps schema.Conversions // all that the column has had
}

// hash hashes the values of the column or of a field in it, each in the earliest of its types that holds it. So rows that are
// sent again after a conversion have the hashes that they had before.
func (h valueHasher) hash(dst []uint64, v *column.Vector, id schema.ColumnID) {
	if v.Type.IsNested() {
		h.hashNested(dst, v)
		return
	}
	hashFlat(dst, v, h.table, id)
	for _, step := range slices.Backward(h.steps) {
		was, existed := schema.Field{Type: step.From}, true
		if id != step.Column {
			was, existed = step.From.FieldByID(id)
		}
		if !existed || was.Type.IsNested() {
			return
		} else if was.Type == v.Type {
			continue
		}
		v = cast.Fitting(v, was.Type)
		hashes := make([]uint64, len(dst))
		hashFlat(hashes, v, h.table, id)
		for row, hash := range hashes {
			if !v.IsNull(row) {
				dst[row] = hash
			}
		}
	}
}

// wasFloat32 reports whether a column is or ever was a float32. The text 0.1 is another number once the column has
// been widened, so such a column is always hashed at its first precision.
func wasFloat32(t *manifest.Table, id schema.ColumnID) bool {
	for _, s := range t.Schemas {
		if c := s.Holder(id); c != nil {
			field, _ := c.Type.FieldByID(id)
			return c.Type.Kind == schema.Float32 || field.Type.Kind == schema.Float32
		}
	}
	return false
}

// hashNested hashes each row as a sum over the parts of it that are not NULL, so that adding a field changes no hash.
func (h valueHasher) hashNested(dst []uint64, v *column.Vector) {
	_, parts := v.Span(0, v.Len)
	sums, values := make([]uint64, parts), make([]uint64, parts)
	for i, f := range v.Type.Fields() {
		h.hash(values, v.Children[i], f.ID)
		for part, value := range values {
			if !v.Children[i].IsNull(part) {
				sums[part] += mix(mix(value) + mix(uint64(f.ID)))
			}
		}
	}
	for row := range dst {
		from, to := v.Span(row, row+1)
		dst[row] = 0
		for _, sum := range sums[from:to] {
			dst[row] = mix(dst[row] + sum + 1)
		}
	}
}

// hashFlat hashes the values of a column or a field that is not nested.
func hashFlat(dst []uint64, v *column.Vector, table *manifest.Table, id schema.ColumnID) {
	switch t := v.Type; {
	case t.IsInteger():
		for row := range dst {
			dst[row] = uint64(v.Int(row))
		}
	case t.IsFloat():
		narrow := wasFloat32(table, id)
		for row := range dst {
			x := v.Float(row)
			if math.IsNaN(x) {
				x = math.NaN()
			} else if narrow || t.Kind == schema.Float32 {
				x = float64(float32(x))
			}
			dst[row] = math.Float64bits(x)
		}
	case t.Width() > 0:
		for row, width := 0, t.Width(); row < len(dst); row++ {
			dst[row] = xxhash.Sum64(v.Data[row*width:][:width])
		}
	default:
		for row := range dst {
			dst[row] = xxhash.Sum64(v.Bytes(row))
		}
	}
}

// addInAnyOrder adds the listed rows, or all if there is no list, to an epoch's digests.
func addInAnyOrder(digests *[2]manifest.Digest, hashes []rowHash, rows []int32) {
	add := func(hash rowHash) {
		for kind, d := range digests {
			digests[kind] = addDigests(d, manifest.Digest{mix(hash[kind]), 1})
		}
	}
	for row := 0; rows == nil && row < len(hashes); row++ {
		add(hashes[row])
	}
	for _, row := range rows {
		add(hashes[row])
	}
}

func addDigests(a, b manifest.Digest) manifest.Digest {
	return manifest.Digest{a[0] + b[0], a[1] + b[1]}
}

// mix is the finaliser of SplitMix64: a bijection in which every bit depends on every other.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
