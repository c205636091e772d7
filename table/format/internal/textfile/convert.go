package textfile

import (
	"bytes"
	"errors"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// mostCells bounds a batch whose rows take far more room than their text, as sparse JSON does.
const mostCells = 1 << 21

// plan is what is known of a file. It is immutable.
type plan struct {
	target   *target.Target
	ruledOut []text.Conventions // for each of its columns
}

// converted is what came of converting a chunk, from some position on.
type converted struct {
	plan     *plan
	batch    target.Batch // of the rows before next; it has no Record if there are none
	next     int
	fault    *badInput          // of the row at next
	ruledOut []text.Conventions // by the plan and by these rows
}

// converter turns the grids of one chunk into a batch.
type converter struct {
	*file
	plan    *plan
	builder *target.Builder
	columns []int // for each of the grid's columns, what target.Find gave
	parsers []target.CellParser
	first   map[int]int // for each of those results, the first of the grid's columns that gave it
	line    int64       // the line of position counted
	counted int
}

func (f *file) convert(c *chunk, from int, p *plan) converted {
	v := converter{file: f, plan: p, builder: target.NewBuilder(p.target), first: map[int]int{}, line: c.Line}
	g := getGrid(c)
	defer grids.Put(g)
	out := converted{plan: p, next: from, ruledOut: make([]text.Conventions, len(p.ruledOut))}
	for more := true; more; more = out.fault == nil && out.next < len(c.Text) && v.builder.Rows()*len(g.Columns) < mostCells {
		out.next, out.fault = f.syntax.Fill(g, out.next)
		v.bind(g)
		if resume, fault := v.append(g); fault != nil {
			out.next, out.fault = resume, fault
		}
	}
	copy(out.ruledOut, p.ruledOut)
	for i, column := range v.columns {
		if column >= 0 {
			out.ruledOut[column] |= v.parsers[i].RuledOut
		}
	}
	if v.builder.Rows() > 0 {
		out.batch = v.builder.Finish(f.stream.File.Name)
	}
	return out
}

// bind finds the table's columns for those that are new in g.
func (v *converter) bind(g *cellBlock) {
	for i := len(v.columns); i < len(g.Names); i++ {
		column := v.plan.target.Find(g.Names[i])
		if _, ok := v.first[column]; !ok {
			v.first[column] = i
		}
		v.columns, v.parsers = append(v.columns, column), append(v.parsers, v.parser(v.plan, column))
	}
}

func (f *file) parser(p *plan, column int) (parser target.CellParser) {
	if parser.Options, parser.Nulls = f.Text, f.Nulls; column >= 0 {
		parser.Exact, parser.RuledOut = p.target.Columns[column].Exact, p.ruledOut[column]
	}
	return parser
}

// append adds g's records to the batch, up to the first that is at fault, and then says where to resume.
func (v *converter) append(g *cellBlock) (resume int, fault *badInput) {
	// A fault cuts the grid short, so that later columns can only find an earlier one.
	stop := func(row, i int, err error) {
		name := ""
		if column := v.columns[i]; column >= 0 {
			name = v.plan.target.Columns[column].Name
		} else if column == target.Op {
			name = change.OpField
		}
		resume, fault = int(g.Records[row].Resume), &badInput{At: int(g.Records[row].Start), Column: name, Err: err}
		if v.JSON {
			fault.At = max(fault.At, int(g.Columns[i][row].Start)) // the object may span lines
		}
		g.Records = g.Records[:row]
	}
	for i := len(v.columns) - 1; i >= 0; i-- {
		if row, err := v.check(g, i); err != nil {
			stop(row, i, err)
		}
	}
	for i, column := range v.columns {
		if column == target.Unknown || column == target.Ignored || v.first[column] != i || len(g.Records) == 0 {
			continue
		}
		dst, cells := v.builder.Column(column), g.Cells(i)
		if row, err := v.parsers[i].AppendColumn(dst, g.Chunk.Text, cells); err != nil {
			stop(row, i, target.WithValueAdvice(err, g.Chunk.Text[cells[row].Start:cells[row].End], dst.Type))
		} else if v.builder.Rows() == 0 {
			reserve(dst, g)
		}
		for row := 0; v.JSON && dst.HasNulls() && row < len(cells); row++ {
			if at := v.builder.Rows() + row; cells[row].Kind == target.Missing {
				v.builder.Omit(column, at, at+1)
			}
		}
	}
	v.endRows(g)
	return resume, fault
}

var errTwice = errors.New("the object has this field twice, in different spellings")

// check finds the first cell of a column that has no place in the table. It moves those of a second spelling of a
// name to the first.
func (v *converter) check(g *cellBlock, i int) (row int, err error) {
	column, name := v.columns[i], g.Names[i]
	if column == target.Ignored || column != target.Unknown && v.first[column] == i {
		return 0, nil
	}
	for row, c := range g.Cells(i) {
		switch first := &g.Columns[v.first[column]][row]; {
		case c.Kind == target.Missing:
		case column == target.Unknown && !v.header.Spare[name]:
			return row, v.plan.target.NoColumn(name)
		case column == target.Unknown:
			if value := bytes.TrimSpace(g.Chunk.Text[c.Start:c.End]); len(value) > 0 {
				return row, fault.Invalidf("cell %d holds %s, but the header has no name for it", i+1, text.Quote(value))
			}
		case first.Kind != target.Missing:
			return row, errTwice
		default:
			*first = c
		}
	}
	return 0, nil
}

// reserve makes room in v for the rest of the chunk, judging by its first grid.
func reserve(v *column.Vector, g *cellBlock) {
	if len(g.Records) == blockRows {
		first, last := int(g.Records[0].Start), int(g.Records[blockRows-1].Start)
		grids := min((len(g.Chunk.Text)-last)/(last-first)+1, mostCells/blockRows/len(g.Columns))
		v.Reserve(grids*blockRows, min(grids*len(v.Data)*17/16, len(g.Chunk.Text)))
	}
}

// endRows ends a row of the batch for each of g's records.
func (v *converter) endRows(g *cellBlock) {
	n, src := len(g.Records), g.Chunk.Text
	if n == 0 {
		return
	}
	lineEach := countLines(src[g.Records[0].Start:g.Records[n-1].Start]) == int64(n-1)
	for row, r := range g.Records {
		if row > 0 && lineEach {
			v.line++
		} else {
			v.line += countLines(src[v.counted:r.Start])
		}
		v.counted = int(r.Start)
		v.builder.EndRow(v.line)
	}
}
