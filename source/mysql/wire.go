package mysql

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"time"

	protocol "github.com/go-mysql-org/go-mysql/mysql"
)

const wireBuffer = 256 << 10

// wire reads the answer to a command that streams: the rows of a copy, or the log. Unlike the library, it copies no packet, and can
// stop waiting without losing its place.
type wire struct {
	conn   net.Conn
	buffer []byte
	unread []byte // a part of buffer
	long   []byte // the pieces so far of a packet of 16 MB or more
}

// stream sends a command, whose whole answer must be read before the connection is used again.
func (c *conn) stream(command []byte) (*wire, error) {
	c.client.ResetSequence()
	if err := c.client.WritePacket(append(make([]byte, 4), command...)); err != nil {
		return nil, err
	}
	w := &wire{conn: c.client.Conn.Conn, buffer: make([]byte, wireBuffer)}
	w.unread = w.buffer[:0]
	return w, w.conn.SetDeadline(time.Time{})
}

// next returns a packet, which is not empty and is valid until the next call. If nothing arrives for some time, it returns errSilent
// and may be called again.
func (w *wire) next(wait time.Duration) ([]byte, error) {
	for {
		need := 4
		if len(w.unread) >= need {
			need += int(binary.LittleEndian.Uint32(w.unread)) & protocol.MaxPayloadLen
		}
		if len(w.unread) < need {
			if err := w.fill(need, wait); err != nil {
				return nil, err
			}
			continue
		}
		packet := w.unread[4:need]
		w.unread = w.unread[need:]
		if len(packet) == protocol.MaxPayloadLen {
			w.long = append(w.long, packet...)
			continue
		} else if w.long != nil {
			packet, w.long = append(w.long, packet...), nil
		}
		if len(packet) == 0 {
			return nil, errShort
		} else if packet[0] == protocol.ERR_HEADER {
			r := reader{rest: packet[1:]}
			code, state := uint16(r.little(2)), r.bytes(6)
			return nil, &protocol.MyError{Code: code, State: string(state[min(len(state), 1):]), Message: string(r.rest)}
		}
		return packet, nil
	}
}

// fill reads once, with room for some bytes in all.
func (w *wire) fill(need int, wait time.Duration) error {
	if need > cap(w.unread) {
		w.unread = slices.Grow(append(w.buffer[:0], w.unread...), need-len(w.unread))
	}
	if err := w.conn.SetReadDeadline(time.Now().Add(wait)); err != nil {
		return err
	}
	n, err := w.conn.Read(w.unread[len(w.unread):cap(w.unread)])
	w.unread = w.unread[:len(w.unread)+n]
	switch {
	case n > 0 || err == nil:
		return nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return errSilent
	}
	return fmt.Errorf("the connection was lost: %w", err)
}

var errShort = errors.New("the server sent a message that is cut short")

// reader takes a message apart. Past its end it gives zeros, and sets short.
type reader struct {
	rest  []byte
	short bool
}

func (r *reader) bytes(n int) []byte {
	if n < 0 || n > len(r.rest) {
		r.rest, r.short = nil, true
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

// little reads an unsigned integer of up to 8 bytes, whose lowest comes first.
func (r *reader) little(n int) (x uint64) {
	if len(r.rest) >= 8 && n <= 8 {
		x = binary.LittleEndian.Uint64(r.rest) & (1<<(8*uint(n)) - 1)
		r.rest = r.rest[n:]
		return x
	}
	for i, b := range r.bytes(n) {
		x |= uint64(b) << (8 * uint(i))
	}
	return x
}

// big reads an unsigned integer whose highest byte comes first.
func (r *reader) big(n int) (x uint64) {
	for _, b := range r.bytes(n) {
		x = x<<8 | uint64(b)
	}
	return x
}

func (r *reader) signed(n int) int64 {
	unused := 64 - 8*uint(n)
	return int64(r.little(n)<<unused) >> unused
}

// packed reads the protocol's length-encoded integer. The mark of NULL gives 0.
func (r *reader) packed() uint64 {
	switch first := r.little(1); first {
	case 0xfb:
		return 0
	case 0xfc:
		return r.little(2)
	case 0xfd:
		return r.little(3)
	case 0xfe:
		return r.little(8)
	default:
		return first
	}
}

// counted reads a packed length, and so many bytes.
func (r *reader) counted() []byte { return r.bytes(int(r.packed())) }
