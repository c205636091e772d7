package mysql

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/klauspost/compress/zstd"

	"github.com/tarnlake/tarn/source/internal/mirror"
)

type transactionState int

const (
	between   transactionState = iota
	announced                  // its GTID has come, and unless BEGIN follows it is one statement
	open
)

// transaction is the one that the log is in, or was last.
type transaction struct {
	state     transactionState
	gtid      gtid
	start     place
	committed time.Time
	written   []string  // the ids of the tables that it has rows for
	xa        *prepared // takes its events, if it is the first phase of an XA transaction
}

// apply takes an event, and moves the transaction on to its next state.
func (l *changeLog) apply(ctx context.Context, to *mirror.Sink, e event) error {
	t := &l.transaction
	switch e.kind() {
	case replication.GTID_EVENT, replication.ANONYMOUS_GTID_EVENT, replication.GTID_TAGGED_LOG_EVENT:
		return l.announce(e)
	case replication.ROTATE_EVENT:
		r := reader{rest: e.body()}
		offset := r.little(8)
		l.read, l.created = place{string(r.rest), offset}, 0
		return nil
	case replication.FORMAT_DESCRIPTION_EVENT:
		l.created = binary.LittleEndian.Uint32(e)
		return nil
	case replication.HEARTBEAT_EVENT, replication.PREVIOUS_GTIDS_EVENT, replication.STOP_EVENT:
		return nil
	case replication.INCIDENT_EVENT:
		if t.state == announced {
			t.state = between
		}
		return doubtAll(ctx, to, "the server says that its log lacks some changes")
	}
	if t.state == between && e.flags()&replication.LOG_EVENT_IGNORABLE_F == 0 {
		return l.unknownEvent(e)
	}
	switch e.kind() {
	case replication.TRANSACTION_PAYLOAD_EVENT:
		return l.inflate(ctx, to, e.body())
	case replication.QUERY_EVENT:
		return l.query(ctx, to, e)
	case replication.XID_EVENT:
		t.state = between
		return nil
	case replication.XA_PREPARE_LOG_EVENT:
		return l.prepare(ctx, to, e)
	}
	if t.xa != nil {
		l.prepared.add(t.xa, e)
		return nil
	}
	return l.change(ctx, to, e)
}

// change takes an event from within a transaction.
func (l *changeLog) change(ctx context.Context, to *mirror.Sink, e event) error {
	switch e.kind() {
	case replication.TABLE_MAP_EVENT:
		return l.readMap(e.body())
	case replication.WRITE_ROWS_EVENTv2, replication.UPDATE_ROWS_EVENTv2, replication.DELETE_ROWS_EVENTv2, replication.PARTIAL_UPDATE_ROWS_EVENT:
		return l.rows(ctx, to, e)
	case replication.QUERY_EVENT, replication.EXECUTE_LOAD_QUERY_EVENT:
		return doubtAll(ctx, to, loggedAsStatement)
	case replication.INTVAR_EVENT, replication.RAND_EVENT, replication.USER_VAR_EVENT, replication.BEGIN_LOAD_QUERY_EVENT, replication.APPEND_BLOCK_EVENT,
		replication.DELETE_FILE_EVENT: // what goes with a statement
		return nil
	case replication.ROWS_QUERY_EVENT, replication.VIEW_CHANGE_EVENT, replication.TRANSACTION_CONTEXT_EVENT: // remarks, which change no row
		return nil
	}
	if e.flags()&replication.LOG_EVENT_IGNORABLE_F != 0 {
		return nil
	}
	return l.unknownEvent(e)
}

func (l *changeLog) unknownEvent(e event) error {
	return &mirror.LostError{Cause: fmt.Sprintf("before %s the log has an event of type %d (%s), which tarn does not understand", l.read, e.kind(), e.kind())}
}

func (l *changeLog) announce(e event) (err error) {
	if l.transaction.state != between {
		return &mirror.LostError{Cause: fmt.Sprintf("the transaction at %s in the log has no end", l.transaction.start)}
	}
	var g replication.GtidTaggedLogEvent
	const shortest = 49 // up to its commit time
	if e.kind() == replication.GTID_TAGGED_LOG_EVENT {
		err = g.Decode(e.body())
	} else if err = errShort; len(e.body()) >= shortest {
		err = g.GTIDEvent.Decode(e.body())
	}
	if err != nil {
		return fmt.Errorf("the GTID before %s in the log: %w", l.read, err)
	}
	const mostMaps = 4096 // a table gets a new id whenever the server opens it
	if len(l.maps) > mostMaps {
		clear(l.maps)
	}
	l.transaction = transaction{
		state: announced, gtid: gtid{tag: g.Tag, number: g.GNO}, start: place{l.read.file, l.read.offset - uint64(e.size())},
		committed: time.UnixMicro(int64(g.ImmediateCommitTimestamp)), written: l.transaction.written[:0],
	}
	copy(l.transaction.gtid.server[:], g.SID)
	return nil
}

// inflate applies the events of a compressed transaction, one at a time.
func (l *changeLog) inflate(ctx context.Context, to *mirror.Sink, payload []byte) (err error) {
	const endOfFields, compressionField, withZstd, withNone = 0, 2, 0, 255
	r, compression := reader{rest: payload}, uint64(withZstd)
	for field := r.packed(); field != endOfFields; field = r.packed() {
		if value := (reader{rest: r.counted()}); field == compressionField {
			compression = value.packed()
		}
	}
	events := io.Reader(bytes.NewReader(r.rest))
	switch compression {
	case withNone:
	case withZstd:
		if l.inflater == nil {
			l.inflater, err = zstd.NewReader(events, zstd.WithDecoderConcurrency(1))
		} else {
			err = l.inflater.Reset(events)
		}
		events = l.inflater
	default:
		err = fmt.Errorf("it has the compression %d, which tarn does not understand", compression)
	}
	for e := make(event, replication.EventHeaderSize); err == nil; {
		e = e[:replication.EventHeaderSize]
		if _, err = io.ReadFull(events, e); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			break
		}
		size := max(int(e.size()), len(e))
		e = slices.Grow(e, size-len(e))[:size]
		if _, err = io.ReadFull(events, e.body()); err == nil {
			if err := l.apply(ctx, to, e); err != nil {
				return err
			}
		}
	}
	return &mirror.LostError{Cause: fmt.Sprintf("the compressed transaction at %s in the log cannot be read (%v)", l.transaction.start, err)}
}

// doubt has some tables copied anew, unless their copies will have the transaction under way.
func doubt(ctx context.Context, to *mirror.Sink, why string, ids ...string) error {
	for _, id := range ids {
		t, err := to.Target(id)
		if t != nil {
			err = t.Doubt(ctx, why)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func doubtAll(ctx context.Context, to *mirror.Sink, why string) error {
	for _, t := range to.Tables() {
		if err := doubt(ctx, to, why, t.ID); err != nil {
			return err
		}
	}
	return nil
}
