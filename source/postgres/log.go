package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/tarnlake/tarn/source/internal/mirror"
)

// changeLog reads a slot through pgoutput, in the protocol's first version, where each transaction comes whole after it has committed.
type changeLog struct {
	server *server
	conn   conn
	slot   string
	wire   *wire // nil until it has started

	position    lsn
	transaction uint32
	parsed      map[mirror.Position]lsn // the positions that Reached was lately asked about

	relations map[uint32]*relation
	described []uint32 // the relations since the last change
	decoder
	oldRow, newRow tuple
}

// Open reads, with aside, a copy of the slot that goes with the connection.
func (s *server) Open(ctx context.Context, aside bool) (mirror.Log, error) {
	c, err := s.dial(ctx, true)
	if err != nil {
		return nil, err
	}
	l := &changeLog{server: s, conn: c, slot: s.slot, parsed: map[mirror.Position]lsn{}, relations: map[uint32]*relation{}}
	if aside {
		l.slot = fmt.Sprintf("%s_%d", s.slot, c.PID())
		// If the slot is lost or gone, Start says so.
		err = c.exec(ctx, "SELECT pg_copy_logical_replication_slot(slot_name, "+quoteText(l.slot)+", true)"+s.fromSlot()+" AND wal_status <> 'lost'")
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return l, nil
}

func (l *changeLog) Start(ctx context.Context, from mirror.Position) error {
	s := l.server
	if err := l.position.UnmarshalText([]byte(from)); err != nil {
		return err
	}
	// A lake that was restored from a backup must not take the slot from the one that goes on.
	if err := s.checkSlot(ctx, l.slot, l.position); err != nil {
		return err
	}
	if l.slot == s.slot {
		if err := s.freeSlot(ctx); err != nil {
			return err
		}
	}
	w, err := startWire(ctx, l.conn, fmt.Sprintf("START_REPLICATION SLOT %s LOGICAL %s (proto_version '1', publication_names '%s,%s')", l.slot, l.position, s.slot, s.inserts))
	if err != nil {
		return err
	}
	l.wire = w
	// The server starts at the slot's position, in silence, if that has moved on meanwhile.
	return s.checkSlot(ctx, l.slot, l.position)
}

func (l *changeLog) Position() mirror.Position { return l.position.String() }
func (l *changeLog) Transaction() string       { return strconv.FormatUint(uint64(l.transaction), 10) }

func (l *changeLog) Reached(position mirror.Position) bool {
	at, ok := l.parsed[position]
	if !ok {
		if len(l.parsed) > 100 {
			clear(l.parsed)
		}
		_ = at.UnmarshalText([]byte(position)) // the server wrote it
		l.parsed[position] = at
	}
	return l.position >= at
}

func (l *changeLog) Acknowledge(position mirror.Position) {
	var at lsn
	if at.UnmarshalText([]byte(position)) == nil {
		l.wire.durable.Store(uint64(at))
		l.wire.sendStatus()
	}
}

func (l *changeLog) Close() {
	if l.wire != nil {
		l.wire.close()
	}
	l.conn.close()
}

var errShortMessage = errors.New("the server sent a message of replication that is cut short")

func (l *changeLog) Next(ctx context.Context, to *mirror.Sink, wait time.Duration) (time.Time, error) {
	for begun := false; ; {
		kind, body, err := l.wire.receive(ctx, wait)
		if hasCode(err, undefinedObject) {
			err = cmp.Or(l.server.checkPublications(ctx), err)
		} else if hasCode(err, notInEncoding, untranslatable) {
			err = fmt.Errorf("the log has text that the server cannot send as UTF-8: %w; mend it at the source, use --drop, and mirror anew", err)
		}
		if err != nil || kind == 0 && !begun {
			return time.Time{}, err
		}
		if kind != 'd' { // CopyData
			continue
		}
		r := reader{rest: body}
		if r.byte() == 'k' { // a keepalive, which says how far the server has read
			sent, _ := lsn(r.uint64()), r.uint64()
			if r.byte() == 1 {
				l.wire.sendStatus()
			}
			if !begun {
				l.position = max(l.position, sent)
				return time.Time{}, nil
			}
			continue
		}
		r.bytes(2 * 8) // the positions of XLogData
		sentAt := int64(r.uint64())
		switch kind := r.byte(); kind {
		case 'B':
			r.bytes(8)
			l.conn.behind.Store(time.Duration(sentAt-int64(r.uint64()))*time.Microsecond > backlogAge)
			l.transaction, begun, wait = r.uint32(), true, longestSilence
		case 'C':
			r.bytes(1 + 8)
			end, committed := lsn(r.uint64()), epoch.Add(time.Duration(r.uint64())*time.Microsecond)
			if !r.short {
				l.position = end
				return committed, nil
			}
		default:
			err = l.apply(ctx, to, kind, &r)
		}
		if r.short {
			err = errShortMessage
		}
		if err != nil {
			return time.Time{}, err
		}
	}
}

// apply takes a message from within a transaction.
func (l *changeLog) apply(ctx context.Context, to *mirror.Sink, kind byte, r *reader) error {
	switch kind {
	case 'O', 'Y': // the origin of a transaction, and the name of a type
		return nil
	case 'R':
		l.readRelation(r)
		return nil
	case 'I', 'U', 'D':
		t, err := l.target(ctx, to, r.uint32(), false)
		if t == nil {
			return err
		}
		return l.change(ctx, t, kind, r)
	case 'T':
		tables, _ := r.uint32(), r.byte()
		for ; tables > 0 && !r.short; tables-- {
			t, err := l.target(ctx, to, r.uint32(), true)
			if t != nil {
				err = t.Truncate(ctx)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	return fmt.Errorf("the server sent a message of the kind %q, which tarn does not understand", kind)
}
