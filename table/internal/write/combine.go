package write

import (
	"slices"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// A run need not store every change to a key. What it keeps must have the same effect on any state that the key may
// have when the commit lands, and must conflict with the same transactions.
//
// Deletes cut a key's changes into stretches. Within a stretch, an ordered group is certain to ignore a change whose
// ordering value is below an earlier one's: the change is late. The others have rising values, so whatever the group
// holds, it takes some tail of them, and each column gets its value from the last that carries it or from none. So a
// stretch keeps:
//
//   - for each column and each group, the last change that writes it and is not late;
//   - a late change that alone carries some column, or is the only delete, since transactions conflict with it;
//   - for a kept change that is late in some group, the change that makes it so;
//   - each term of a float sum, whose result depends on the order of the additions.
//
// Every other aggregate has the stretch's total put in the last change that carries it.

// combiner chooses the changes that a run keeps.
type combiner struct {
	*run
	groups    schema.GroupSet   // all that the run's changes are for
	ordered   []schema.GroupSet // by shape: the groups for which it carries an ordering value
	ordering  []*column.Vector  // by group
	floatSums []*column.Vector

	kept      []int32   // rows of the run, by segment and key
	shortened []stretch // those that lost changes, if the table has aggregates

	// What is known of the current stretch. A mark counts if it is that stretch's number, so none needs clearing.
	number            int32
	late              []schema.GroupSet // for each change
	keep              []bool            // likewise
	highest           []int32           // by group: the row with the highest ordering value so far
	supplied, carried []int32           // marks, by column id: a kept change gives it its value, or at least carries it
	visited           []shapeMark       // by shape
}

// stretch is some consecutive changes to one key, of which kept[from:to] are left.
type stretch struct {
	rows     []int32
	from, to int
}

// shapeMark says that a later change of the same shape, late in the same groups, has been looked at.
type shapeMark struct {
	stretch int32
	late    schema.GroupSet
}

// worthCombining reports whether some key is hot, or keys repeat often enough to pay for copying the other rows.
func (r *run) worthCombining(segments []segment) bool {
	const often = 16
	repeats := 0
	for _, s := range segments {
		if s.longest >= often {
			return true
		}
		repeats += len(s.rows) - s.keys
	}
	return repeats*often >= r.rows
}

// combine leaves the run only the changes that it must store, in the order of its segments. It reports false, and
// changes nothing, if that is all of them, or if it would have to copy more than the given bytes from the caller's batch.
func (r *run) combine(segments []segment, room int) bool {
	c := newCombiner(r)
	shorter := slices.Clone(segments)
	var starts []int32
	for i := range shorter {
		s, first := &shorter[i], len(c.kept)
		starts = r.keys.Runs(starts[:0], s.rows)
		for key := range s.keys {
			c.addKey(s.rows[starts[key]:starts[key+1]])
		}
		s.rows = column.AppendCount(nil, first, len(c.kept)-first)
	}
	if len(c.kept) == r.rows || r.borrowed && float64(len(c.kept))*r.rowBytes > float64(room) {
		return false
	}
	copy(segments, shorter)
	r.keys = r.keys.Select(c.kept)
	r.rearrange(c.kept, c.gather)
	r.rowBytes = float64(r.size()) / float64(r.rows)
	return true
}

func newCombiner(r *run) *combiner {
	s, shapes := r.schema, r.shapes.List
	c := &combiner{
		run: r, ordered: make([]schema.GroupSet, len(shapes)), visited: make([]shapeMark, len(shapes)),
		ordering: make([]*column.Vector, len(s.Groups)), highest: make([]int32, len(s.Groups)),
		supplied: make([]int32, s.NextID), carried: make([]int32, s.NextID),
	}
	for g := range s.OrderedGroups().All() {
		c.ordering[g] = r.vector(s.Groups[g].Order)
	}
	for i, shape := range shapes {
		c.groups |= shape.Groups
		for g := range s.OrderedGroups().All() {
			if shape.Carries(s.Groups[g].Order) {
				c.ordered[i] |= 1 << g
			}
		}
	}
	for i, id := range r.ids {
		if !hasExactTotal(s.ByID(id)) && s.ByID(id).Aggregate != schema.Overwrite {
			c.floatSums = append(c.floatSums, r.vectors[i])
		}
	}
	return c
}

// hasExactTotal reports whether a column is an aggregate for which the total of some values does just what they do.
// A sum of integers or decimals wraps, so its terms may be added in any order.
func hasExactTotal(c *schema.Column) bool {
	return c.Aggregate != schema.Overwrite && (c.Aggregate != schema.Sum || !c.Type.IsFloat())
}

// addKey takes all the changes to one key.
func (c *combiner) addKey(rows []int32) {
	// A delete that carries no ordering value always applies, and leaves nothing of what came before.
	for i, row := range slices.Backward(rows) {
		if shape := &c.shapes.List[c.shapeIndex(int(row))]; shape.Delete && len(shape.Columns) == 0 && shape.Groups == c.groups {
			c.kept, rows = append(c.kept, row), rows[i+1:]
			break
		}
	}
	// With only one group, any other delete is late or not as an upsert is, and so can be part of a stretch. With more,
	// whether it applies to one group depends on what the others hold.
	from := 0
	for i := 0; c.groups&(c.groups-1) != 0 && i < len(rows); i++ {
		if c.deletes(rows[i]) {
			c.addStretch(rows[from:i])
			c.kept, from = append(c.kept, rows[i]), i+1
		}
	}
	c.addStretch(rows[from:])
}

func (c *combiner) deletes(row int32) bool { return c.shapes.List[c.shapeIndex(int(row))].Delete }

func (c *combiner) addStretch(rows []int32) {
	if len(rows) < 2 {
		c.kept = append(c.kept, rows...)
		return
	}
	c.number++
	c.keep = append(c.keep[:0], make([]bool, len(rows))...)
	anyLate := c.findLate(rows)
	first := c.keepLastWrites(rows)
	if anyLate {
		c.keepLate(rows, first)
	}
	from := len(c.kept)
	for i, row := range rows {
		if c.keep[i] {
			c.kept = append(c.kept, row)
		}
	}
	if len(c.kept)-from < len(rows) && c.schema.Aggregates() {
		c.shortened = append(c.shortened, stretch{rows, from, len(c.kept)})
	}
}

// findLate sets c.late, and reports whether any change is late in any group.
func (c *combiner) findLate(rows []int32) (found bool) {
	c.late = append(c.late[:0], make([]schema.GroupSet, len(rows))...)
	var known schema.GroupSet
	for i, row := range rows {
		ordered := c.ordered[c.shapeIndex(int(row))]
		for g := range ordered.All() {
			if v := c.ordering[g]; known.Has(g) && column.Compare(v, int(row), v, int(c.highest[g])) < 0 {
				c.late[i] |= 1 << g
				found = true
			} else {
				c.highest[g] = row
			}
		}
		known |= ordered
	}
	return found
}

// keepLastWrites keeps the changes that may show in the key's row. It returns the place of the last delete that is not
// late, which hides all before it, or else 0.
func (c *combiner) keepLastWrites(rows []int32) int {
	var live schema.GroupSet
	for i, row := range slices.Backward(rows) {
		c.keep[i] = slices.ContainsFunc(c.floatSums, func(v *column.Vector) bool { return !v.IsNull(int(row)) })
		number, mark := c.shapeIndex(int(row)), shapeMark{c.number, c.late[i]}
		if c.visited[number] == mark {
			continue
		}
		c.visited[number] = mark
		shape := &c.shapes.List[number]
		groups := shape.Groups &^ c.late[i]
		if shape.Delete && groups != 0 {
			c.keep[i] = true
			return i
		}
		c.keep[i] = c.keep[i] || groups&^live != 0
		live |= groups
		for _, id := range shape.Columns {
			if c.supplied[id] != c.number && (c.late[i] == 0 || groups.Has(c.schema.ByID(id).Group)) {
				c.supplied[id], c.carried[id], c.keep[i] = c.number, c.number, true
			}
		}
	}
	return 0
}

// keepLate keeps, from rows[first] on, the late changes that transactions need, and what makes any kept change late.
func (c *combiner) keepLate(rows []int32, first int) {
	hasDelete := c.deletes(rows[first])
	var wanted schema.GroupSet // the groups in which a later change must stay late
	for i := len(rows) - 1; i >= first; i-- {
		number := c.shapeIndex(int(rows[i]))
		switch shape := &c.shapes.List[number]; {
		case c.late[i] == 0:
		case shape.Delete:
			c.keep[i], hasDelete = !hasDelete, true
		default:
			for _, id := range shape.Columns {
				if c.carried[id] != c.number {
					c.carried[id], c.keep[i] = c.number, true
				}
			}
		}
		if inTime := c.ordered[number] &^ c.late[i]; c.keep[i] || wanted&inTime != 0 {
			c.keep[i], wanted = true, wanted&^inTime|c.late[i]
		}
	}
}

// gather appends the kept rows of a column to dst, with totals if it is an aggregate.
func (c *combiner) gather(dst, src *column.Vector, id schema.ColumnID) {
	aggregate := c.schema.ByID(id)
	if !hasExactTotal(aggregate) {
		dst.AppendRows(src, c.kept)
		return
	}
	rows := slices.Clone(c.kept)
	places := make([]int, len(c.shortened)) // of each total in dst; absent where there is none
	for n, s := range c.shortened {
		places[n] = absent
		winner := winnerOf(src, s.rows, aggregate.Aggregate)
		for at := s.from; winner != absent && at < s.to; at++ {
			rows[at] = absent
			if c.shapes.List[c.shapeIndex(int(c.kept[at]))].Carries(id) {
				places[n] = at
			}
		}
		if places[n] != absent {
			rows[places[n]] = winner
		}
	}
	dst.AppendRows(src, rows)
	for n := 0; aggregate.Aggregate == schema.Sum && n < len(places); n++ {
		switch terms := c.shortened[n].rows; {
		case places[n] == absent:
		case dst.Type.IsInteger():
			column.Values[int64](dst)[places[n]] = sumOf(src, terms, func(x, y int64) int64 { return x + y })
		default:
			column.Values[column.Int128](dst)[places[n]] = sumOf(src, terms, column.Int128.Plus)
		}
	}
}

// winnerOf returns the row whose value an aggregate takes; for a sum, any that has one. It is absent if all are NULL.
func winnerOf(v *column.Vector, rows []int32, how schema.Aggregate) int32 {
	winner := int32(absent)
	for _, row := range rows {
		if !v.IsNull(int(row)) && (winner == absent || how == schema.Last ||
			how == schema.Min && column.Compare(v, int(row), v, int(winner)) < 0 ||
			how == schema.Max && column.Compare(v, int(row), v, int(winner)) > 0) {
			winner = row
		}
	}
	return winner
}

func sumOf[T column.Fixed](v *column.Vector, rows []int32, add func(T, T) T) (total T) {
	terms := column.Values[T](v)
	for _, row := range rows {
		if !v.IsNull(int(row)) {
			total = add(total, terms[row])
		}
	}
	return total
}
