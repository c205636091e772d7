package postgres

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// lsn is a place in the log.
type lsn uint64

func (l lsn) String() string { return fmt.Sprintf("%X/%X", uint64(l)>>32, uint32(l)) }

func (l *lsn) UnmarshalText(text []byte) error {
	var high, low uint32
	if _, err := fmt.Sscanf(string(text), "%X/%X", &high, &low); err != nil {
		return fmt.Errorf("%q is not a position in PostgreSQL's log", text)
	}
	*l = lsn(high)<<32 | lsn(low)
	return nil
}

// epoch is what the protocol counts microseconds from.
var epoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

const (
	statusEvery = time.Second
	// longestSilence is for how long a server may send nothing, though it is asked to every second. A busy one answers within
	// half of wal_sender_timeout.
	longestSilence = 90 * time.Second
	// cancelEvery is how often a long wait looks whether its context has ended.
	cancelEvery = 100 * time.Millisecond
)

var errSilent = errors.New("the server has stopped answering")

// wire is a connection in replication mode. One goroutine reads it, in place. Another tells the server what is durable, and so
// keeps the connection alive however long the first is busy.
type wire struct {
	conn   net.Conn
	buffer []byte // of which from start on is unread
	start  int
	silent time.Duration // for how long reads have waited in vain

	durable atomic.Uint64
	wake    chan struct{}
	stop    chan struct{}
	sender  sync.WaitGroup
}

// startWire takes over a connection, and runs a command that starts replication.
func startWire(ctx context.Context, c conn, command string) (*wire, error) {
	if err := c.SyncConn(ctx); err != nil {
		return nil, err
	}
	taken, err := c.Hijack()
	if err != nil {
		return nil, err
	}
	w := &wire{conn: taken.Conn, buffer: make([]byte, 0, readBuffer), wake: make(chan struct{}, 1), stop: make(chan struct{})}
	request, err := (&pgproto3.Query{String: command}).Encode(nil)
	if err == nil {
		_, err = w.conn.Write(request)
	}
	for kind := byte(0); err == nil && kind != 'W'; { // CopyBothResponse
		kind, _, err = w.receive(ctx, longestSilence)
	}
	if err != nil {
		_ = w.conn.Close() // the first error says more
		return nil, err
	}
	w.sender.Go(w.sendStatuses)
	return w, nil
}

// receive returns the next message, which is valid until the next call. If none comes within wait, its kind is 0.
func (w *wire) receive(ctx context.Context, wait time.Duration) (kind byte, body []byte, _ error) {
	for {
		unread, need := w.buffer[w.start:], 5
		if len(unread) >= need {
			need = 1 + max(int(binary.BigEndian.Uint32(unread[1:])), 4)
		}
		if len(unread) >= need {
			w.start += need
			return unread[0], unread[5:need], endOfStream(unread[0], unread[5:need])
		}
		waited, err := w.fill(ctx, need, min(wait, cancelEvery))
		if wait -= waited; err != nil || waited > 0 && wait <= 0 {
			return 0, nil, err
		}
	}
}

// endOfStream returns the error that a message stands for, if it does.
func endOfStream(kind byte, body []byte) error {
	switch kind {
	case 'E':
		var e pgproto3.ErrorResponse
		if err := e.Decode(body); err != nil {
			return err
		}
		return pgconn.ErrorResponseToPgError(&e)
	case 'c', 'C': // CopyDone and CommandComplete, from a server that shuts down
		return fmt.Errorf("the server has ended replication: %w", io.EOF)
	}
	return nil
}

// fill reads once, into a buffer with room for a message of some size. If nothing came, it returns how long it waited.
func (w *wire) fill(ctx context.Context, need int, wait time.Duration) (time.Duration, error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	if size := max(need, readBuffer); w.start > 0 || cap(w.buffer) < size {
		into := w.buffer[:0]
		if cap(into) < size || cap(into) > 16*size {
			into = make([]byte, 0, size)
		}
		w.buffer, w.start = append(into, w.buffer[w.start:]...), 0
	}
	wait = max(wait, 100*time.Microsecond) // a deadline that has passed would not even look
	if err := w.conn.SetReadDeadline(time.Now().Add(wait)); err != nil {
		return 0, err
	}
	n, err := w.conn.Read(w.buffer[len(w.buffer):cap(w.buffer)])
	w.buffer = w.buffer[:len(w.buffer)+n]
	switch {
	case n > 0:
		w.silent = 0
		return 0, nil
	case !errors.Is(err, os.ErrDeadlineExceeded):
		return 0, fmt.Errorf("reading the log: %w", err)
	case w.silent > longestSilence:
		return 0, errSilent
	}
	w.silent += wait
	return wait, nil
}

// sendStatus has a status sent soon.
func (w *wire) sendStatus() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// sendStatuses runs until the wire is closed. A write that fails shows as a failed read too.
func (w *wire) sendStatuses() {
	tick := time.NewTicker(statusEvery)
	defer tick.Stop()
	for {
		select {
		case <-w.wake:
			_, _ = w.conn.Write(w.status(0))
		case <-tick.C:
			_, _ = w.conn.Write(w.status(1))
		case <-w.stop:
			_, _ = w.conn.Write(append(w.status(0), 'X', 0, 0, 0, 4)) // Terminate
			return
		}
	}
}

// status returns a standby status update, which with answer 1 asks for the server's position.
func (w *wire) status(answer byte) []byte {
	message, durable := []byte{'d', 0, 0, 0, 4 + 1 + 4*8 + 1, 'r'}, w.durable.Load()
	for _, n := range []uint64{durable, durable, durable, uint64(time.Since(epoch).Microseconds())} {
		message = binary.BigEndian.AppendUint64(message, n)
	}
	return append(message, answer)
}

// close sends a last status, and gives the server a moment to read it and let go of the slot.
func (w *wire) close() {
	_ = w.conn.SetDeadline(time.Now().Add(time.Second)) // if this fails, so does all that follows
	close(w.stop)
	w.sender.Wait()
	_, _ = io.Copy(io.Discard, w.conn)
	_ = w.conn.Close()
}

// reader takes the fields of one message. Past its end it gives zeros, and is marked as short.
type reader struct {
	rest  []byte
	short bool
}

func (r *reader) bytes(n int) []byte {
	if n < 0 || n > len(r.rest) {
		r.rest, r.short = nil, true
		return make([]byte, 8)
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) byte() byte     { return r.bytes(1)[0] }
func (r *reader) uint16() uint16 { return binary.BigEndian.Uint16(r.bytes(2)) }
func (r *reader) uint32() uint32 { return binary.BigEndian.Uint32(r.bytes(4)) }
func (r *reader) uint64() uint64 { return binary.BigEndian.Uint64(r.bytes(8)) }

func (r *reader) string() string {
	text := string(r.bytes(bytes.IndexByte(r.rest, 0)))
	r.byte()
	return text
}
