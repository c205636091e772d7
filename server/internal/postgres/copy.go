//go:build cgo

package postgres

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tarnlake/tarn/server/internal/core"
	"github.com/tarnlake/tarn/server/internal/postgres/dialect"
	"github.com/tarnlake/tarn/server/internal/postgres/sqlstate"
	"github.com/tarnlake/tarn/server/internal/postgres/value"
	"github.com/tarnlake/tarn/table"
)

// A batch of COPY ... FROM is written once it has either of these.
const (
	copyBatchRows  = 32 << 10
	copyBatchBytes = 4 << 20
)

// copy carries out a COPY, and returns how many rows it had.
func (s *session) copy(p *portal, c dialect.Copy) (rows int64, err error) {
	if !c.From {
		return s.copyOut(p, c)
	}
	err = s.write(p, func() error {
		return s.workOn(p, func() error {
			rows, err = s.copyIn(p.ctx, c)
			return err
		})
	})
	return rows, err
}

// copyFormats returns the format of a COPY as a whole, and of each column.
func copyFormats(c dialect.Copy, columns []value.Column) (byte, []uint16) {
	if c.Format == "binary" {
		return pgproto3.BinaryFormat, slices.Repeat([]uint16{pgproto3.BinaryFormat}, len(columns))
	}
	return pgproto3.TextFormat, make([]uint16, len(columns))
}

// copyOut sends each row as a message of its own, which clients rely on.
func (s *session) copyOut(p *portal, c dialect.Copy) (int64, error) {
	if err := s.start(p); err != nil {
		return 0, err
	} else if p.columns == nil {
		return 0, sqlstate.SyntaxError.Errorf("COPY takes a query that gives rows")
	}
	w, err := value.NewCopyWriter(c.CopyOptions, p.columns)
	if err != nil {
		return 0, err
	}
	overall, each := copyFormats(c, p.columns)
	s.send(&pgproto3.CopyOutResponse{OverallFormat: overall, ColumnFormatCodes: each})
	if header := w.AppendHeader(nil); header != nil {
		s.send(&pgproto3.CopyData{Data: header})
	}
	rows, err := s.eachRow(p, math.MaxInt64, func(vectors []value.Vector, row int) error {
		start := s.begin('d')
		s.out = w.AppendRow(s.out, vectors, row)
		return s.end(start)
	})
	if err != nil {
		return 0, err
	}
	if end := w.AppendEnd(nil); end != nil {
		s.send(&pgproto3.CopyData{Data: end})
	}
	s.send(&pgproto3.CopyDone{})
	return rows, nil
}

// copyIn writes the client's rows as one commit, or as a part of the transaction's.
func (s *session) copyIn(ctx context.Context, c dialect.Copy) (int64, error) {
	t, columns, err := s.copyTarget(ctx, c)
	if err != nil {
		return 0, err
	}
	r, err := value.NewCopyReader(&copyData{session: s, ctx: ctx}, c.CopyOptions, columns, int(min(s.limits.Body, math.MaxInt32)))
	if err != nil {
		return 0, err
	}
	w, err := t.NewWriter(ctx, table.WriterOptions{})
	if err != nil {
		return 0, err
	}
	defer w.Close()
	overall, each := copyFormats(c, columns)
	s.send(&pgproto3.CopyInResponse{OverallFormat: overall, ColumnFormatCodes: each})
	if err := s.flush(); err != nil {
		return 0, err
	}
	var rows int64
	for b, ended := value.NewBuilder(columns), false; !ended; {
		cells, err := r.Next()
		if ended = errors.Is(err, io.EOF); err == nil {
			err = b.Add(cells, c.Format == "binary")
			rows++
		}
		if err != nil && !ended {
			return 0, fmt.Errorf("line %d, %w; nothing was written", r.Line, err)
		}
		if b.Rows > 0 && (ended || b.Rows >= copyBatchRows || b.Bytes >= copyBatchBytes) {
			before := int(rows) - b.Rows
			if c.Header {
				before++
			}
			if err := w.Write(ctx, b.Batch()); err != nil {
				return 0, locate(err, before)
			}
		}
	}
	_, err = w.Commit(ctx)
	return rows, err
}

// locate gives a table's refusal of a row its line, after so many in earlier batches.
func locate(err error, before int) error {
	if bad, ok := errors.AsType[*table.RowError](err); ok {
		return core.Errorf(table.ErrInvalid, "line %d, column %q: %w; nothing was written", before+bad.Row+1, bad.Column, bad.Err)
	}
	return err
}

// copyTarget returns the table of a COPY ... FROM, which is found as a query finds it, and the columns that its rows have.
func (s *session) copyTarget(ctx context.Context, c dialect.Copy) (t *table.Table, columns []value.Column, err error) {
	open, list := s.server.Lake.Table, s.server.Lake.Tables
	if s.tx != nil {
		open, list = s.tx.Table, s.tx.Tables
	}
	if t, err = open(ctx, c.Table); errors.Is(err, table.ErrNotFound) {
		names, _ := list(ctx) // if that fails, the name stays not found
		if names = slices.DeleteFunc(names, func(name string) bool { return dialect.Fold(name) != dialect.Fold(c.Table) }); len(names) == 1 {
			t, err = open(ctx, names[0])
		}
	}
	if err != nil {
		return nil, nil, err
	}
	schema, err := t.Schema(ctx)
	all := columnsOf(schema)
	if err != nil || c.Columns == nil {
		return t, all, err
	}
	for _, name := range c.Columns {
		at, err := value.Place(name, all)
		if err != nil {
			return nil, nil, err
		} else if slices.Contains(columns, all[at]) {
			return nil, nil, sqlstate.DuplicateColumn.Errorf("column %q is named twice", name)
		}
		columns = append(columns, all[at])
	}
	return t, columns, nil
}

// copyData reads what the client sends for a COPY, up to the message that ends it.
type copyData struct {
	*session
	ctx  context.Context
	rest []byte
	done bool
}

func (d *copyData) Read(into []byte) (int, error) {
	for len(d.rest) == 0 {
		if d.done {
			return 0, io.EOF
		}
		kind, body, err := d.receive(d.forOpenTransaction(), d.limits.Body)
		if err = cmp.Or(err, d.ctx.Err()); err != nil {
			return 0, err
		}
		switch kind {
		case 'd':
			d.rest = body
		case 'c':
			d.done = true
		case 'f':
			return 0, sqlstate.Cancelled.Errorf("the client has ended the COPY: %s", bytes.TrimRight(body, "\x00"))
		case 'H', 'S': // a driver sends these before it knows that its statement is a COPY
		default:
			d.err = sqlstate.ProtocolViolation.Errorf("a message of the type %q has come within a COPY", kind)
			return 0, d.err
		}
	}
	n := copy(into, d.rest)
	d.rest = d.rest[n:]
	return n, nil
}
