package web

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/server/command"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

// getParams are those of a query, which a client mostly repeats from key to key.
type getParams struct {
	query   string
	columns []string
	at      table.At
}

func getRow(r *request) error {
	p := &r.client.lastGet
	if p.query != r.URL.RawQuery {
		next := getParams{query: r.URL.RawQuery}
		if err := parseParams(next.query, command.Names(&next.columns, "columns", ""), atParam(&next.at)); err != nil {
			return err
		}
		*p = next
	}
	t, err := r.table()
	if err != nil {
		return err
	}
	key := make(table.Key, len(r.args)-1)
	for i, value := range r.args[1:] {
		key[i] = value
	}
	get := t.Get
	if p.at != (table.At{}) {
		snapshot, err := t.Snapshot(r.ctx, p.at)
		if err != nil {
			return err
		}
		defer snapshot.Close()
		get = snapshot.Get
	}
	row, err := get(r.ctx, key, p.columns...)
	if err != nil {
		return err
	}
	r.reply.setFormat(format.JSON)
	return r.client.rows.encode(&r.reply, row)
}

// rowEncoders are a connection's writers of single rows. Making one costs more than a lookup, so each is kept for the next row of
// its schema.
type rowEncoders struct {
	bySchema map[*arrow.Schema]*format.Writer
	to       *reply
}

const mostRowEncoders = 8

func (e *rowEncoders) Write(data []byte) (int, error) { return e.to.Write(data) }

func (e *rowEncoders) encode(to *reply, row arrow.RecordBatch) (err error) {
	w := e.bySchema[row.Schema()]
	if w == nil {
		if w, err = format.NewWriter(e, row.Schema(), format.WriterOptions{Format: format.JSONL}); err != nil {
			return err
		}
		if e.bySchema == nil || len(e.bySchema) == mostRowEncoders {
			e.bySchema = map[*arrow.Schema]*format.Writer{}
		}
		e.bySchema[row.Schema()] = w
	}
	e.to = to
	if err = w.Write(row); err == nil {
		err = w.Flush()
	}
	if err != nil || to.sent { // the writer has failed for good, or holds the memory of a large row
		delete(e.bySchema, row.Schema())
	}
	return err
}
