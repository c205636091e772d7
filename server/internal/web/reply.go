package web

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"github.com/tarnlake/tarn/server/internal/core"
	"github.com/tarnlake/tarn/table/format"
)

// reply holds back the start of a body, so that an error which comes early still gets its status. After that the body is sent in
// chunks, and an error cuts it off.
type reply struct {
	http.ResponseWriter
	request *request
	held    *bytes.Buffer // nil until something is written
	sent    bool          // the status has gone
}

const heldBytes = 64 << 10

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

var contentTypes = map[format.Format][]string{
	format.JSON:        {"application/json"},
	format.JSONL:       {"application/x-ndjson"},
	format.CSV:         {"text/csv; charset=utf-8"},
	format.Spreadsheet: {"text/csv; charset=utf-8"},
	format.Table:       {"text/plain; charset=utf-8"},
	format.Arrow:       {"application/vnd.apache.arrow.stream"},
	format.Parquet:     {"application/vnd.apache.parquet"},
}

func (r *reply) setFormat(f format.Format) { r.Header()["Content-Type"] = contentTypes[f] }

func (r *reply) Write(data []byte) (int, error) {
	if r.held == nil {
		r.held = buffers.Get().(*bytes.Buffer)
	}
	if !r.sent && r.held.Len()+len(data) <= heldBytes {
		return r.held.Write(data)
	}
	if err := r.start(); err != nil {
		return 0, err
	}
	if err := r.send(data); err != nil {
		return 0, err
	}
	return len(data), nil
}

// start sends the status and what is held, as the start of a body whose length is not known.
func (r *reply) start() error {
	if r.sent {
		return nil
	}
	if !r.request.ProtoAtLeast(1, 1) {
		return invalidf("this reply needs HTTP/1.1, since under HTTP/1.0 it would look whole if it were cut off")
	}
	r.sent = true
	r.WriteHeader(http.StatusOK)
	if r.held == nil {
		return nil
	}
	return r.send(r.held.Bytes())
}

// send heeds the request's context part by part, since a slow client may take long over each.
func (r *reply) send(data []byte) error {
	for part := range slices.Chunk(data, core.ProgressBytes) {
		if err := r.request.ctx.Err(); err != nil {
			return err
		}
		if _, err := r.ResponseWriter.Write(part); err != nil {
			return statusError{err, statusClientLeft}
		}
	}
	return nil
}

// flush sends all that was written so far.
func (r *reply) flush() error {
	if err := r.start(); err != nil {
		return err
	}
	if err := http.NewResponseController(r.ResponseWriter).Flush(); err != nil {
		return statusError{err, statusClientLeft}
	}
	return nil
}

// finish sends a body that is all held, with its length.
func (r *reply) finish() error {
	if r.sent || r.held == nil {
		return nil
	}
	r.sent = true
	r.Header()["Content-Length"] = []string{strconv.Itoa(r.held.Len())}
	if _, err := r.ResponseWriter.Write(r.held.Bytes()); err != nil {
		return statusError{err, statusClientLeft}
	}
	return nil
}

// fail sends an error in the place of what is held, and returns its status.
func (r *reply) fail(err error) int {
	status := statusOf(err)
	r.setFormat(format.JSON)
	r.WriteHeader(status)
	_ = encodeJSON(r.ResponseWriter, struct { // a client that has gone needs no answer
		Error string `json:"error"`
	}{err.Error()})
	return status
}

func (r *reply) free() {
	if r.held != nil {
		r.held.Reset()
		buffers.Put(r.held)
	}
}

func encodeJSON(w io.Writer, value any) error {
	e := json.NewEncoder(w)
	e.SetEscapeHTML(false)
	return e.Encode(value)
}

// object answers with one value.
func (r *reply) object(value any) error {
	r.setFormat(format.JSON)
	return encodeJSON(r, value)
}

// sendLines answers with a line of JSON for each result of a call.
func sendLines[T any](r *reply, values []T, err error) error {
	r.setFormat(format.JSONL)
	for i := 0; err == nil && i < len(values); i++ {
		err = encodeJSON(r, values[i])
	}
	return err
}
