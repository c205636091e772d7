package mysql

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"strings"
	"time"

	protocol "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/klauspost/compress/zstd"

	"github.com/tarnlake/tarn/source/internal/catalog"
	"github.com/tarnlake/tarn/source/internal/mirror"
)

// changeLog reads the binary log as a replica does.
type changeLog struct {
	server *server
	conn   *conn
	wire   *wire
	sink   *mirror.Sink
	heard  time.Time // when it was last noticed that something had arrived
	quiet  bool      // nothing has arrived since

	checksums bool  // the events of this file end with one
	read      place // after the last event
	position  place // after the last transaction
	// created is when the file of position was made, in seconds. It tells that file from one of its name in a log that was reset.
	created uint32
	gtids   *protocol.MysqlGTIDSet // of all transactions so far; nil if the mirror goes by places

	transaction transaction
	prepared    preparedTransactions
	maps        map[uint64]*tableMap
	charsets    map[string]*charset
	inflater    *zstd.Decoder
	encoder
	before, after [][]byte // the values of the row under way
}

// event is one of the log's, without its checksum.
type event []byte

func (e event) kind() replication.EventType { return replication.EventType(e[4]) }
func (e event) size() uint32                { return binary.LittleEndian.Uint32(e[9:]) }
func (e event) end() uint32                 { return binary.LittleEndian.Uint32(e[13:]) } // 0 if it is not in the file
func (e event) flags() uint16               { return binary.LittleEndian.Uint16(e[17:]) }
func (e event) body() []byte                { return e[replication.EventHeaderSize:] }

func (s *server) Open(ctx context.Context, _ bool) (mirror.Log, error) {
	c, err := s.another(ctx)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, c.close)
	s.log = &changeLog{server: s, conn: c, prepared: preparedTransactions{}, maps: map[uint64]*tableMap{}, charsets: map[string]*charset{}}
	return s.log, nil
}

// receive returns the next event, which is valid until the next call.
func (l *changeLog) receive(wait time.Duration) (event, error) {
	packet, err := l.wire.next(wait)
	if err != nil {
		return nil, l.lostOr(err)
	}
	e := event(packet[1:])
	if packet[0] == protocol.EOF_HEADER {
		return nil, fmt.Errorf("the server has ended the log: %w", io.EOF)
	} else if len(e) < replication.EventHeaderSize+crc32.Size || int(e.size()) != len(e) {
		return nil, errShort
	}
	if e.kind() == replication.FORMAT_DESCRIPTION_EVENT {
		l.checksums = e[len(e)-crc32.Size-1] == byte(replication.BINLOG_CHECKSUM_ALG_CRC32)
	} else if n := len(e) - crc32.Size; l.checksums {
		if crc32.ChecksumIEEE(e[:n]) != binary.LittleEndian.Uint32(e[n:]) {
			return nil, &mirror.LostError{Cause: fmt.Sprintf("the event at %s in the server's log fails its checksum", l.read)}
		}
		e = e[:n]
	}
	// An event has only the low 32 bits of its end, and a file may be longer.
	if next := l.read.offset + uint64(e.size()); e.end() == uint32(next) && e.kind() != replication.HEARTBEAT_EVENT {
		l.read.offset = next
	} else if e.end() != 0 {
		l.read.offset = l.read.offset&^math.MaxUint32 | uint64(e.end())
	}
	l.quiet = false
	return e, nil
}

var errPurged = &mirror.LostError{Cause: "the server has purged binary logs that the mirror had yet to read"}

// lostOr returns a LostError in place of the server's refusal to go on with the log.
func (l *changeLog) lostOr(err error) error {
	refusal, ok := errors.AsType[*protocol.MyError](err)
	if !ok || refusal.Code != protocol.ER_MASTER_FATAL_ERROR_READING_BINLOG {
		return err
	}
	why, _, _ := strings.Cut(refusal.Message, ". ") // the rest is advice for replicas
	if strings.Contains(why, "purged") || strings.Contains(why, "first log file name") {
		return errPurged
	}
	return &mirror.LostError{Cause: "the server cannot go on from the mirror's position (" + strings.TrimSuffix(why, ".") + ")"}
}

func (l *changeLog) Next(ctx context.Context, to *mirror.Sink, wait time.Duration) (time.Time, error) {
	t := &l.transaction
	l.sink = to
	for t.state == between {
		e, err := l.receive(wait)
		if errors.Is(err, errSilent) {
			if !l.quiet {
				l.quiet, l.heard = true, time.Now()
			}
			if time.Since(l.heard) < longestSilence {
				return time.Time{}, nil
			}
		}
		if err == nil {
			err = l.apply(ctx, to, e)
		}
		if err != nil {
			return time.Time{}, err
		}
		if t.state == between {
			l.position = l.read
			return time.Time{}, nil
		}
	}
	if l.server.fixed.Load() > 0 { // this transaction may be one that a snapshot lacks, so that must be taken first
		time.Sleep(time.Millisecond)
		return time.Time{}, nil
	}
	for t.state != between {
		e, err := l.receive(longestSilence)
		if err == nil {
			err = l.apply(ctx, to, e)
		}
		if err != nil {
			return time.Time{}, err
		}
	}
	if l.position = l.read; l.gtids != nil {
		t.gtid.addTo(l.gtids)
	}
	return t.committed, nil
}

func (l *changeLog) Position() mirror.Position {
	at := l.position.String()
	if l.created != 0 {
		at = fmt.Sprintf("%s@%d", at, l.created)
	}
	if l.gtids != nil {
		return formatGTIDs(l.gtids) + thenPlace + at
	}
	return at
}

// Reached takes a place.
func (l *changeLog) Reached(position mirror.Position) bool {
	at, err := parsePlace(position)
	return err == nil && l.position.compare(at) >= 0
}

// Transaction returns its GTID and the place at which it starts.
func (l *changeLog) Transaction() string {
	return l.transaction.gtid.String() + " " + l.transaction.start.String()
}

// Reconcile finds DDL that was kept out of the log.
func (l *changeLog) Reconcile(ctx context.Context, t *mirror.Target, now *catalog.Table) error {
	if matchColumns(now, t.Table) == nil {
		return t.Doubt(ctx, "its columns or its key are not what the log has made them")
	}
	return nil
}

// Acknowledge has nothing to tell the server. It tells the user of the zero dates that have now landed.
func (l *changeLog) Acknowledge(mirror.Position) {
	l.server.acknowledged.Store(new(l.position))
	for _, column := range l.server.zeroDates.takeNew() {
		l.sink.Notify(fmt.Sprintf("%s has a date with a zero month or day, which lands as NULL; --type %[1]s=string keeps it", column))
	}
}

func (l *changeLog) Close() {
	l.conn.close()
	if l.inflater != nil {
		l.inflater.Close()
	}
}
