package write

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
)

// defaultGroup is the set of the first group alone.
const defaultGroup schema.GroupSet = 1

// signature is all that a row's shape depends on.
type signature struct {
	delete, carriesAll bool
	carried            []byte
	hasOrder           schema.GroupSet // the groups for which the row has an ordering value
}

func (a signature) equal(b signature) bool {
	return a.hasOrder == b.hasOrder && a.carriesAll == b.carriesAll && bytes.Equal(a.carried, b.carried)
}

// shaper applies the rules of upserts and deletes to one batch.
type shaper struct {
	*input
	schema  *schema.Schema
	bound   schema.GroupSet
	ordered []orderedGroup // those of which the batch has any column
	known   map[string]int32
	key     []byte
}

type orderedGroup struct {
	group   uint8
	order   int   // the ordering column's index into vectors, or absent
	members []int // likewise
}

// shapeChanges gives each row its shape.
func (in *input) shapeChanges(s *schema.Schema, bound schema.GroupSet) error {
	p := shaper{input: in, schema: s, bound: bound}
	uniform := len(in.ops) == 0 && in.carried == nil
	for group := range s.OrderedGroups().All() {
		g := orderedGroup{group: group, order: slices.Index(in.ids, s.Groups[group].Order)}
		for i, f := range in.fields {
			if !f.key && f.Group == group {
				g.members = append(g.members, i)
			}
		}
		if len(g.members) > 0 {
			p.ordered = append(p.ordered, g)
			uniform = uniform && g.order != absent && !in.vectors[g.order].HasNulls()
		}
	}
	if !uniform {
		return p.shapeEach()
	}
	sig, err := p.signature(0)
	if err == nil {
		_, err = p.shape(0, sig)
	}
	return err
}

func (p *shaper) shapeEach() error {
	// Rows mostly have the shape of the last upsert or of the last delete.
	last := [2]struct {
		signature
		number int32
	}{{number: absent}, {number: absent}}
	p.shapeOf, p.known = make([]int32, p.rows), map[string]int32{}
	for row := range p.shapeOf {
		sig, err := p.signature(row)
		if err != nil {
			return err
		}
		like := &last[bit(sig.delete)]
		if like.number == absent || !like.equal(sig) {
			like.signature = sig
			if like.number, err = p.cachedShape(row, sig); err != nil {
				return err
			}
		}
		p.shapeOf[row] = like.number
	}
	if len(p.shapes.List) == 1 {
		p.shapeOf = nil
	}
	return nil
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}

// cachedShape is shape, computed once for each signature.
func (p *shaper) cachedShape(row int, sig signature) (number int32, err error) {
	p.key = binary.LittleEndian.AppendUint64(p.key[:0], uint64(sig.hasOrder))
	p.key = append(append(p.key, bit(sig.delete), bit(sig.carriesAll)), sig.carried...)
	number, ok := p.known[string(p.key)]
	if !ok {
		number, err = p.shape(row, sig)
		p.known[string(p.key)] = number
	}
	return number, err
}

// signature also refuses an upsert that has a value for an ordered group, but no ordering value. So an upsert
// touches exactly the ordered groups in valued.
func (p *shaper) signature(row int) (signature, error) {
	sig := signature{delete: p.deletes(row)}
	sig.carried, sig.carriesAll = p.carriedBits(row)
	for i := range p.ordered {
		g := &p.ordered[i]
		if g.order != absent && !p.vectors[g.order].IsNull(row) {
			sig.hasOrder |= 1 << g.group
			continue
		}
		if sig.delete || p.bound != 0 && !p.bound.Has(g.group) {
			continue
		}
		for _, member := range g.members {
			if !p.vectors[member].IsNull(row) {
				return sig, p.unordered(row, g.group)
			}
		}
	}
	return sig, nil
}

// shape returns the number of a row's shape.
func (p *shaper) shape(row int, sig signature) (int32, error) {
	shape := change.Shape{Delete: sig.delete, Columns: make([]schema.ColumnID, 0, len(p.fields))}
	for i, f := range p.fields {
		if f.key || !p.carries(row, i) {
			continue
		}
		if p.bound != 0 && !p.bound.Has(f.Group) {
			return 0, &fault.Row{Row: row, Column: f.Name, Err: fault.Errorf(ErrOtherGroup, "it is in group %q, and the writer is bound to %q",
				p.schema.Groups[f.Group].Name, p.schema.GroupNames(p.bound))}
		}
		order := p.schema.Groups[f.Group].Order
		if order != 0 && !sig.hasOrder.Has(f.Group) || sig.delete && f.ID != order {
			continue
		}
		shape.Groups |= 1 << f.Group
		shape.Columns = append(shape.Columns, f.ID)
	}
	switch {
	case sig.delete:
		shape.Groups = cmp.Or(p.bound, p.schema.AllGroups())
	case shape.Groups == 0:
		shape.Groups = cmp.Or(p.bound, defaultGroup)
		if ordered := shape.Groups & p.schema.OrderedGroups(); ordered != 0 {
			return 0, p.unordered(row, uint8(bits.TrailingZeros64(uint64(ordered))))
		}
	}
	return p.number(shape), nil
}

func (p *shaper) unordered(row int, group uint8) error {
	g := p.schema.Groups[group]
	return &fault.Row{Row: row, Column: p.schema.ByID(g.Order).Name,
		Err: fmt.Errorf("it orders group %q, so it cannot be NULL or missing in a row that writes to that group", g.Name)}
}
