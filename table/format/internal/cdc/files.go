package cdc

import (
	"bytes"
	"errors"
	"iter"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/table/format/internal/infer"
	"github.com/tarnlake/tarn/table/format/internal/source"
	"github.com/tarnlake/tarn/table/format/internal/target"
	"github.com/tarnlake/tarn/table/format/internal/textfile"
)

// maxCells bounds a batch whose messages each carry few of a table's many columns.
const maxCells = 1 << 21

// Reader reads files of one maker's messages. It takes the files for consecutive parts of one sequence of messages, so
// they must agree on the source table.
type Reader struct {
	Options
	Live    bool // see textfile.Options
	decoder *Decoder
}

// Read yields the rows of s, and any error after the rows that precede it.
func (r *Reader) Read(s *source.Stream, t *target.Target) iter.Seq2[target.Batch, error] {
	return func(yield func(target.Batch, error) bool) {
		if err := r.read(s, t, yield); err != nil {
			yield(target.Batch{}, err)
		}
	}
}

func (r *Reader) read(s *source.Stream, t *target.Target, yield func(target.Batch, error) bool) (err error) {
	if r.decoder == nil {
		r.decoder, err = NewDecoder(r.Options, t, "line")
	} else {
		err = r.decoder.setTarget(t)
	}
	if err != nil {
		return err
	}
	d, wanted := r.decoder, true
	var records []textfile.JSONValue
	noted := target.Records{Text: func(i int32) []byte { return records[i].Raw }}
	flush := func() {
		if !wanted || !d.Pending() && len(noted.Rejects) == 0 {
			return
		}
		b := d.Batch()
		if t.Reject {
			b.Records, noted.Of, noted.Rejects = new(noted), nil, nil
		}
		wanted = yield(b, nil)
	}
	// A stream counts the rows that a truncate discards too, so they must not depend on where batches are cut.
	d.place.File, d.beforeTruncate, d.waitsForRows = s.File.Name, flush, true
	for records, err = range textfile.JSONValues(s, textfile.Recovery{Reject: t.Reject, Live: r.Live}) {
		if err == nil && t.Evolve && !s.File.Regular() { // Describe has seen all of a regular file
			err = d.Evolve(valuesOf(records)...)
		}
		for i := 0; err == nil && wanted && i < len(records); i++ {
			err = d.decodeRecord(records[i])
			if t.Reject {
				err = note(&noted, records, i, d.Rows(), err)
			}
			if d.Rows()*len(d.target.Columns) >= maxCells {
				flush()
			}
		}
		flush()
		if !wanted {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (d *Decoder) decodeRecord(r textfile.JSONValue) error {
	if r.Err != nil {
		d.place.First = r.Line
		return d.place.Refuse(0, "", r.Err)
	}
	return d.Decode(r.Value, r.Line)
}

// note adds what became of records[i], after which the batch has the given rows. It returns an error that stops the load.
func note(noted *target.Records, records []textfile.JSONValue, i, rows int, err error) error {
	if bad, ok := errors.AsType[*target.RecordError](err); ok {
		noted.Rejects = append(noted.Rejects, target.Reject{From: rows, To: rows, Err: bad, Text: bytes.Clone(records[i].Raw)})
		return nil
	}
	for len(noted.Of) < rows {
		noted.Of = append(noted.Of, int32(i))
	}
	return err
}

// End says that the last file has been read.
func (r *Reader) End() error {
	if r.decoder == nil {
		return nil
	}
	r.decoder.WarnOfNoMatch()
	return r.decoder.refuseWaiting()
}

func valuesOf(records []textfile.JSONValue) []jsonscan.Value {
	values := make([]jsonscan.Value, 0, len(records))
	for _, r := range records {
		if r.Err == nil {
			values = append(values, r.Value)
		}
	}
	return values
}

// Describe reads all of s, and adds what it shows of its columns to columns.
func (r *Reader) Describe(s *source.Stream, columns *infer.Columns) error {
	total := newInference(columns.Known)
	// A load still writes the rows before a bad message, so leave it to Read to report that message.
	if err := r.infer(s, total); err != nil && (!columns.Known.Evolve || !errors.Is(err, fault.ErrInvalid)) {
		return err
	}
	total.addTo(columns, r.Options, true)
	return nil
}

func (r *Reader) infer(s *source.Stream, total *inference) error {
	p, err := newParser(r.Options)
	if err != nil {
		return err
	}
	for records, err := range textfile.JSONValues(s, textfile.Recovery{Reject: total.known.Reject}) {
		if err != nil {
			return err
		}
		for _, record := range records {
			if record.Err != nil {
				continue
			}
			if e, err := p.read(record.Value); err != nil && !total.known.Reject {
				return target.AtLine(s.File.Name, record.Line, "", err)
			} else if err == nil && e.action.hasRows() {
				total.add(p, e)
			}
		}
	}
	return nil
}
