package format

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format/internal/target"
	"github.com/tarnlake/tarn/table/internal/handle"
	"github.com/tarnlake/tarn/table/internal/write"
)

// sifter finds the records that a loader would refuse before any of their rows is written, and while their text is at
// hand. It is not safe for concurrent use, but may run beside the loader.
type sifter struct {
	checker *write.Checker
	held    *portion      // a -U that ended the last batch, and waits for the record after it
	ifAlone target.Reject // what becomes of it if that is bad
}

func newSifter(l *table.Loader) *sifter {
	return &sifter{checker: (*handle.Loader)(l).Internal().Checker()}
}

// refusal is a bad record that has given rows [from, to) of a batch.
type refusal struct {
	from, to int
	line     int64
	err      error // names the column, but not the place
	located  *target.RecordError
}

// check returns the bad records among a batch's rows, in order.
func (s *sifter) check(b Batch) (refusals []refusal) {
	faults := slices.Concat(b.badOps, s.checker.BadRows(b.RecordBatch))
	slices.SortStableFunc(faults, func(a, b *fault.Row) int { return cmp.Compare(a.Row, b.Row) })
	for _, bad := range faults {
		if n := len(refusals); n > 0 && bad.Row < refusals[n-1].to {
			continue
		}
		located := b.origin.Refuse(bad.Row, bad.Column, bad.Err)
		from, to := b.rowsOfRecord(bad.Row)
		refusals = append(refusals, refusal{from, to, located.Line, located.Cause, located})
	}
	return refusals
}

// rowsOfRecord returns the rows that came from the same record as one.
func (b Batch) rowsOfRecord(row int) (from, to int) {
	of := b.origin.Steps
	if b.records != nil {
		of = b.records.Of
	}
	from, to = row, row+1
	for from > 0 && of != nil && of[from-1] == of[row] {
		from--
	}
	for to < len(of) && of[to] == of[row] {
		to++
	}
	return from, to
}

// sift hands a batch on with its bad records marked. If those cannot be set aside, it hands on the rows before the first,
// and returns that one's error.
func (s *sifter) sift(b Batch, use func(portion)) error {
	p := allOf(b)
	for _, r := range s.check(b) {
		if b.records == nil || b.records.Headed && errors.Is(r.err, write.ErrOtherGroup) {
			s.flush(use)
			use(portion{Batch: b, to: r.from})
			return r.located
		}
		p.rejects = append(p.rejects, b.reject(r.from, r.to, r.located))
	}
	if b.records == nil {
		s.flush(use)
		use(p)
		return nil
	}
	p.rejects = append(p.rejects, b.records.Rejects...)
	slices.SortStableFunc(p.rejects, func(a, b target.Reject) int { return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To)) })
	if s.held != nil && len(p.rejects) > 0 && p.rejects[0].From == 0 {
		s.held.rejects = []target.Reject{s.ifAlone}
	}
	s.flush(use)
	s.pairRetractions(&p)
	if s.checker.Evolves() && len(p.rejects) > 0 {
		p.untypeEmptyColumns()
	}
	use(p)
	return nil
}

func (b Batch) reject(from, to int, err *target.RecordError) target.Reject {
	return target.Reject{From: from, To: to, Err: err, Text: bytes.Clone(b.records.Text(b.records.Of[from]))}
}

var errLoneRetraction = errors.New("the record after this -U is bad, and without its +U it would delete the row")

// pairRetractions also rejects each -U that directly precedes a bad record, and holds back one that ends p.
func (s *sifter) pairRetractions(p *portion) {
	at := p.Schema().FieldIndices(change.OpField)
	if len(at) == 0 {
		return
	}
	ops := column.Borrow(p.Column(at[0]), schema.Of(schema.String))
	retracts := func(row int) bool {
		op, _ := change.ParseOp(string(ops.Bytes(row)))
		return op == change.UpdateBefore
	}
	alone := func(row int) target.Reject { return p.reject(row, row+1, p.origin.Refuse(row, "", errLoneRetraction)) }
	var rejects []target.Reject
	end := 0
	for _, r := range p.rejects {
		if r.From > end && retracts(r.From-1) {
			rejects = append(rejects, alone(r.From-1))
		}
		rejects, end = append(rejects, r), r.To
	}
	p.rejects = rejects
	if p.to > end && retracts(p.to-1) {
		p.to--
		p.Retain()
		s.held, s.ifAlone = &portion{Batch: p.Batch, from: p.to, to: p.to + 1}, alone(p.to)
	}
}

// flush hands on the -U that is held back, if there is one.
func (s *sifter) flush(use func(portion)) {
	if s.held != nil {
		use(*s.held)
		s.held = nil
	}
}
