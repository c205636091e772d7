package mor

import (
	"cmp"
	"math/bits"
	"slices"
	"strings"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/parquet/page"
	"github.com/tarnlake/tarn/internal/schema"
)

// A nested column has no pages of its own. Each of its leaves has a place in File.sections and File.loaded, after those
// of the columns.

// storedField is a nested column of a file, or a field within one.
type storedField struct {
	*page.Node
	base int // the place of the column's first leaf
}

// at returns the place of the field's first leaf.
func (s storedField) at() int { return s.base + s.First }

func (s storedField) of(n *page.Node) storedField { return storedField{n, s.base} }

// column returns the field as messages name it.
func (s storedField) column() *Column {
	var names []string
	for _, n := range s.Path() {
		names = append(names, n.Name)
	}
	return &Column{ID: s.ID, Name: strings.Join(names, "."), Type: s.Type}
}

// indexFields sets f.fields and f.leaves.
func (f *File) indexFields() {
	var add func(storedField)
	add = func(s storedField) {
		f.fields[s.ID] = s
		if !s.Type.IsNested() {
			f.leaves = append(f.leaves, s)
		}
		for _, child := range s.Children {
			add(s.of(child))
		}
	}
	for _, c := range f.columns {
		if c.Type.IsNested() {
			if f.fields == nil {
				f.fields = map[schema.ColumnID]storedField{}
			}
			add(storedField{page.Layout(schema.Field(c)), len(f.columns) + len(f.leaves)})
		}
	}
}

// pagesOf returns the place of the pages of a column or a field, which for a nested one are its first leaf's, or -1.
func (f *File) pagesOf(id schema.ColumnID) int {
	if f.fields != nil {
		if s, ok := f.fields[id]; ok {
			return s.at()
		}
	}
	return f.columnIndex(id)
}

// columnAt returns the column or the leaf that has a place.
func (f *File) columnAt(at int) *Column {
	if at < len(f.columns) {
		return &f.columns[at]
	}
	return f.leaves[at-len(f.columns)].column()
}

func (f *File) typeAt(at int) schema.Type {
	if at < len(f.columns) {
		return f.columns[at].Type
	}
	return f.leaves[at-len(f.columns)].Type
}

// readField is readValues for a nested column or a field. It reads only the leaves that dst's type has.
func (f *File) readField(dst *column.Vector, s storedField, w wantedRows, o Read) error {
	if s.Lists() > 0 {
		return fault.Invalidf("%q of %s is inside a list or a map, and cannot be read by itself", s.column().Name, f.name())
	}
	r, had := fieldRead{file: f, rows: w, options: o}, dst.Len
	err := r.read(dst, s)
	if err != nil {
		dst.Truncate(had)
	}
	return err
}

// fieldRead puts a nested vector together from leaves.
type fieldRead struct {
	file    *File
	rows    wantedRows
	options Read
	pending []page.Target // the vectors that get their rows from the next leaf
}

func (r *fieldRead) read(dst *column.Vector, s storedField) error {
	if !readableAs(s.Type, dst) {
		return r.file.unreadable(s.column(), dst.Type)
	}
	r.pending = append(r.pending, page.Target{Node: s.Node, Vector: dst})
	had, fields := dst.Len, dst.Type.Fields()
	stored := make([]bool, len(fields))
	for i, field := range fields {
		at := s.Type.FieldPlace(field.ID, i)
		if stored[i] = at >= 0; stored[i] {
			if err := r.read(dst.Children[i], s.of(s.Children[at])); err != nil {
				return err
			}
		}
	}
	// If the file has none of the fields, any leaf still tells which rows are NULL, and how long lists are.
	if len(r.pending) > 0 {
		if err := r.readLeaf(s.of(s.Leaves[0])); err != nil {
			return err
		}
	}
	for i, child := range dst.Children {
		if _, rows := dst.Span(0, dst.Len); !stored[i] {
			child.AppendNulls(rows - child.Len)
		} else if child.Len != rows {
			return r.file.corrupt("the fields of column %q disagree on their number of values", s.column().Name)
		}
	}
	if dst.Children != nil && !emptyWhereNull(dst, had) {
		return r.file.corrupt("column %q has values inside a NULL", s.column().Name)
	}
	return nil
}

// emptyWhereNull reports whether a nested vector's NULLs, from a row on, have nothing in them.
func emptyWhereNull(v *column.Vector, from int) bool {
	for w := from / 64; v.HasNulls() && w < column.Words(v.Len); w++ {
		nulls := ^v.Valid[w] & (1<<min(v.Len-64*w, 64) - 1)
		if v.Type.Kind == schema.Struct {
			if nulls != 0 && slices.ContainsFunc(v.Children, func(field *column.Vector) bool { return !field.HasNulls() || field.Valid[w]&nulls != 0 }) {
				return false
			}
			continue
		}
		for ; nulls != 0; nulls &= nulls - 1 {
			if row := 64*w + bits.TrailingZeros64(nulls); v.Offsets[row] != v.Offsets[row+1] {
				return false
			}
		}
	}
	return true
}

func (r *fieldRead) readLeaf(leaf storedField) error {
	list, err := r.file.pageList(leaf.at(), r.options.Bytes)
	if err != nil {
		return err
	}
	last := r.pending[len(r.pending)-1]
	if last.Node == leaf.Node && r.rows.count() > 1 {
		entries, bytes := list.leafSize(r.rows.from, r.rows.to)
		share := min(1, float64(r.rows.count())/float64(r.rows.to-r.rows.from)) * (1 + 1./32)
		last.Vector.Reserve(int(min(largestReserved/16, float64(entries)*share)), int(min(largestReserved, float64(bytes)*share+page.Padding)))
	}
	pages := r.file.columnReader(list, r.rows, r.options)
	pages.leaf, pages.targets = leaf.Node, r.pending
	err = pages.read(last.Vector, leaf.Type, r.rows)
	pages.release()
	if r.pending = r.pending[:0]; err != nil {
		return r.file.explain(leaf.column(), err)
	}
	return nil
}

// leafSize estimates the entries, and the total length of the strings, in rows [from, to) of a leaf. They are at least one.
func (list *pageList) leafSize(from, to int) (entries, bytes int64) {
	for i := list.find(from); i < len(list.pages) && int(list.pages[i].first) < to; i++ {
		p := &list.pages[i]
		entries += int64(p.Entries) * int64(min(to, p.end())-max(from, int(p.first))) / int64(p.Rows)
	}
	return entries, list.bytes(from, to)
}

// fieldBytes is DecodedBytes for a nested column or a field.
func (f *File) fieldBytes(s storedField, from, to int) (total int64, err error) {
	for _, leaf := range s.Leaves {
		list, err := f.pageList(s.of(leaf).at(), nil)
		if err != nil {
			return 0, err
		}
		entries, bytes := list.leafSize(from, to)
		total += bytes + entries*int64(cmp.Or(leaf.Type.Width(), 4)) + 4*int64(leaf.Lists())*int64(to-from)
	}
	return total, nil
}
