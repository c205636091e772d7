package format

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table/format/internal/cdc"
	"github.com/tarnlake/tarn/table/format/internal/infer"
	"github.com/tarnlake/tarn/table/format/internal/source"
	"github.com/tarnlake/tarn/table/format/internal/target"
	"github.com/tarnlake/tarn/table/format/internal/textfile"
)

// writeRows reads plain rows as a file of JSON Lines, with a line for each message.
func (r *run) writeRows(ctx context.Context) error {
	var schemas []*cdc.Schema
	for i := range r.messages {
		if s, _ := r.schemaOf(r.messages[i].Schema); s != nil && !slices.Contains(schemas, s) { // appendRow meets any error again
			schemas = append(schemas, s)
		}
	}
	file := source.FromText(r.options.Source, func() io.Reader { return &lineReader{run: r} })
	reader := textfile.Reader{Options: r.settings.text, JSON: true}
	if len(schemas) > 0 {
		reader.Text.Zone = cmp.Or(reader.Text.Zone, time.UTC)
	}
	if err := r.evolve(ctx, file, reader, schemas); err != nil {
		return r.cannotEvolve(err)
	}
	return r.writeAll(ctx, func(ctx context.Context, use func(Batch) error) error {
		s, err := file.Open(ctx, source.Options{})
		if err != nil {
			return err
		}
		defer s.Close()
		for b, err := range reader.Read(s, r.target) {
			if err != nil {
				return err
			}
			if r.settings.OnWarning != nil && !r.warnedOfPlaceholder {
				r.warnOfPlaceholder(b)
			}
			batch, err := batchWithOps(b, r.target)
			if err := cmp.Or(use(batch), err); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r *run) warnOfPlaceholder(b target.Batch) {
	if findPlaceholder(b) != nil {
		r.warnedOfPlaceholder = true
		r.settings.OnWarning(fmt.Sprintf("%s has the value %s: %v", r.options.Source, cdc.Unavailable, errPlaceholder))
	}
}

// evolve gives the target the columns and wider types that some schemas declare or, if there are none, that a file's values need.
func (r *run) evolve(ctx context.Context, file *source.File, reader textfile.Reader, schemas []*cdc.Schema) error {
	if !r.target.Evolve {
		return nil
	}
	columns := infer.NewColumns(r.target)
	for _, s := range schemas {
		s.Declare(columns)
	}
	if len(schemas) == 0 {
		s, err := file.Open(ctx, source.Options{})
		if err != nil {
			return err
		}
		defer s.Close()
		if err := reader.Describe(s, columns); err != nil {
			return err
		}
	}
	t, err := columns.Target()
	if err == nil {
		r.target = t
	}
	return err
}

// lineReader lays a run's messages out as lines, straight into the reader's buffer.
type lineReader struct {
	*run
	next int    // the message to lay out
	rest []byte // of the line before it
}

func (l *lineReader) Read(p []byte) (n int, _ error) {
	for {
		copied := copy(p[n:], l.rest)
		n, l.rest = n+copied, l.rest[copied:]
		if n == len(p) {
			return n, nil
		} else if l.next == len(l.messages) {
			return n, io.EOF
		}
		line, err := l.appendRow(p[n:n:len(p)], &l.messages[l.next])
		if err != nil {
			l.faults[l.next], line = err, []byte("!") // which the reader finds bad in its turn
		}
		line, l.next = append(line, '\n'), l.next+1
		if &line[0] == &p[n] {
			n += len(line)
		} else {
			l.rest = line
		}
	}
}

// appendRow appends the row that a message comes to, as one line that starts and ends with a brace. The reader checks the rest.
func (r *run) appendRow(dst []byte, m *Message) (_ []byte, err error) {
	start, value := len(dst), m.Value
	switch n := len(value); {
	case m.Err != nil:
		return nil, m.Err
	case value == nil:
		return r.appendDelete(dst, m)
	case m.Schema == "" && n > 0 && value[0] == '{' && value[n-1] == '}' && bytes.IndexByte(value, '\n') < 0 && bytes.IndexByte(value, '\r') < 0:
		dst = append(dst, value...)
	default:
		if dst, err = r.appendPlain(dst, m); err != nil {
			return nil, err
		}
	}
	if len(r.columns) == 0 {
		return dst, nil
	}
	dst = dst[:len(dst)-1]
	if jsonscan.SkipSpace(dst, start+1) < len(dst) {
		dst = append(dst, ',')
	}
	return r.appendColumns(dst, m)
}

// appendPlain appends a message's value, which must be an object, on one line and with no need of its schema.
func (r *run) appendPlain(dst []byte, m *Message) ([]byte, error) {
	s, err := r.schemaOf(m.Schema)
	if err != nil {
		return nil, err
	} else if len(m.Value) == 0 {
		return nil, errors.New("the message is empty")
	}
	row, err := parseValue(m.Value)
	if err != nil {
		return nil, err
	} else if row.Kind != jsonscan.Object {
		return nil, fmt.Errorf("%s is not a JSON object, as each row must be", text.Quote(row.Raw))
	}
	return s.AppendRow(dst, row, r.target)
}
