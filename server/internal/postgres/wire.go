//go:build cgo

package postgres

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tarnlake/tarn/server/internal/core"
	"github.com/tarnlake/tarn/server/internal/postgres/sqlstate"
)

var be = binary.BigEndian

const (
	readBuffer = 16 << 10
	flushSize  = 64 << 10 // replies are sent once they are this large, or when the client must have them
)

// wire frames the messages of one connection, which pgproto3 encodes and decodes. pgproto3.Backend would take the memory that a
// message claims before it has come, and cannot look ahead.
//
// Its first failure is kept in err, and ends the session.
type wire struct {
	ctx    context.Context
	conn   net.Conn
	limits core.Limits
	in     *bufio.Reader
	out    []byte
	err    error

	deadline time.Time // of reads
	latest   time.Time // which no deadline may pass, unless it is zero
}

func newWire(ctx context.Context, conn net.Conn, limits core.Limits) *wire {
	return &wire{ctx: ctx, conn: conn, limits: limits, in: bufio.NewReaderSize(conn, readBuffer)}
}

// patience is how long a read may wait, with 0 for ever, and the error that it gives after that.
type patience struct {
	limit time.Duration
	code  sqlstate.Code
	what  string
}

func (w *wire) forSlowClient() patience {
	return patience{w.limits.SlowClient, sqlstate.ProtocolViolation, "the client has not sent what it had to within %v (--slow-client-timeout)"}
}

// peek waits for so many bytes, which fit the buffer, and leaves them there.
func (w *wire) peek(n int, p patience) ([]byte, error) {
	if w.err == nil && w.in.Buffered() < n {
		deadline := w.latest
		if p.limit > 0 {
			if soon := time.Now().Add(p.limit); deadline.IsZero() || soon.Before(deadline) {
				deadline = soon
			}
		}
		w.setDeadline(deadline)
	}
	if w.err = cmp.Or(w.err, context.Cause(w.ctx)); w.err != nil { // after the deadline is set, as that undoes the one which ends a session
		return nil, w.err
	}
	data, err := w.in.Peek(n)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = cmp.Or(context.Cause(w.ctx), p.code.Errorf(p.what, p.limit))
	} else if errors.Is(err, io.EOF) {
		err = errGone
	}
	w.err = err
	return data, err
}

// errGone is not io.EOF, which COPY would take for the end of its rows.
var errGone = sqlstate.ProtocolViolation.Errorf("the client has closed the connection")

func (w *wire) setDeadline(t time.Time) {
	if !t.Equal(w.deadline) {
		w.deadline, w.err = t, cmp.Or(w.err, w.conn.SetReadDeadline(t))
	}
}

// nextType waits for the next message, and returns its type.
func (w *wire) nextType(p patience) (byte, error) {
	head, err := w.peek(1, p)
	if err != nil {
		return 0, err
	}
	return head[0], nil
}

// receive returns the type and the body of the next message, which may be no larger than so many bytes.
func (w *wire) receive(p patience, largest int64) (kind byte, body []byte, err error) {
	if kind, err = w.nextType(p); err == nil {
		_, _ = w.in.Discard(1) // which is buffered
		body, err = w.receiveBody(largest)
	}
	return kind, body, err
}

// receiveBody reads a length and what it counts. The body is valid until the next read.
func (w *wire) receiveBody(largest int64) (body []byte, _ error) {
	head, err := w.peek(4, w.forSlowClient())
	if err != nil {
		return nil, err
	}
	size := int(int32(be.Uint32(head))) - 4
	_, _ = w.in.Discard(4)
	switch {
	case size < 0:
		w.err = sqlstate.ProtocolViolation.Errorf("a message has the length %d", size+4)
	case int64(size) > largest:
		w.err = sqlstate.LimitExceeded.Errorf("a message of %d bytes is larger than the %d that the server takes (--max-body)", size, largest)
	}
	for {
		part, err := w.peek(min(size-len(body), readBuffer), w.forSlowClient())
		if err != nil {
			return nil, err
		}
		if _, _ = w.in.Discard(len(part)); len(part) == size {
			return part, nil
		} else if body = append(body, part...); len(body) == size {
			return body, nil
		}
	}
}

// decode reads a message's body. One that is malformed ends the session.
func (w *wire) decode(into pgproto3.FrontendMessage, body []byte) error {
	if err := into.Decode(body); err != nil {
		w.err = sqlstate.ProtocolViolation.Errorf("a message is malformed: %w", err)
	}
	return w.err
}

// watchForClose calls gone if the client closes the connection, from a second on until stop. The session must not read meanwhile.
func (w *wire) watchForClose(gone func(error)) (stop func()) {
	if w.setDeadline(time.Time{}); w.err != nil || w.ctx.Err() != nil {
		return func() {}
	}
	done := make(chan struct{})
	timer := time.AfterFunc(time.Second, func() {
		defer close(done)
		if _, err := w.in.Peek(readBuffer); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			gone(errGone)
		}
	})
	return func() {
		if !timer.Stop() {
			w.setDeadline(time.Now())
			<-done
		}
	}
}

func (w *wire) send(m pgproto3.BackendMessage) {
	out, err := m.Encode(w.out)
	if w.err = cmp.Or(w.err, err); err == nil {
		w.out = out
	}
}

// begin starts a message whose body the caller appends to w.out, and returns what end needs.
func (w *wire) begin(kind byte) int {
	w.out = append(w.out, kind, 0, 0, 0, 0)
	return len(w.out) - 4
}

func (w *wire) end(start int) error {
	be.PutUint32(w.out[start:], uint32(len(w.out)-start))
	return w.flushIfLarge()
}

func (w *wire) flushIfLarge() error {
	if len(w.out) >= flushSize {
		return w.flush()
	}
	return w.err
}

func (w *wire) flush() error {
	if w.err == nil && len(w.out) > 0 {
		if _, w.err = w.conn.Write(w.out); w.err != nil {
			_ = w.conn.Close() // a message is cut, so nothing may follow
		}
	}
	if w.out = w.out[:0]; cap(w.out) > 4*flushSize {
		w.out = nil
	}
	return w.err
}

// report returns an error as a client is told it. DuckDB's further lines become the detail.
func report(severity string, err error) *pgproto3.ErrorResponse {
	const longest = 8 << 10
	text := err.Error()
	text = strings.ToValidUTF8(strings.ReplaceAll(text[:min(len(text), longest)], "\x00", ""), "\uFFFD")
	message, detail, _ := strings.Cut(text, "\n")
	r := &pgproto3.ErrorResponse{
		Severity: severity, SeverityUnlocalized: severity, Code: string(sqlstate.Of(err)), Message: message, Detail: strings.TrimSpace(detail),
	}
	if errors.Is(err, errColumnsChanged) {
		r.Routine = "RevalidateCachedQuery" // by which drivers know to prepare it again
	}
	return r
}

func (w *wire) warn(err error) { w.send((*pgproto3.NoticeResponse)(report("WARNING", err))) }

// fatal tells the client why its session ends, if it still listens.
func (w *wire) fatal(err error) {
	w.err = nil
	w.send(report("FATAL", err))
	_ = w.flush()
}
