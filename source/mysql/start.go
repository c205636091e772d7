package mysql

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	protocol "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/google/uuid"

	"github.com/tarnlake/tarn/source/internal/mirror"
)

const firstEvent = 4 // the offset

var errReset = &mirror.LostError{Cause: "the server's log was reset or restored, and is not the one that was mirrored"}

func (l *changeLog) Start(ctx context.Context, from mirror.Position) (err error) {
	gtids, at, hasBoth := strings.Cut(from, thenPlace)
	if !hasBoth && isPlace(from) {
		return l.startAtPlace(ctx, from)
	}
	if l.gtids, err = parseGTIDs(gtids); err != nil {
		return err
	}
	const noFile = 0
	le, set := binary.LittleEndian, l.gtids.Encode()
	command := le.AppendUint32([]byte{protocol.COM_BINLOG_DUMP_GTID, 0, 0}, replicaID())
	command = le.AppendUint64(le.AppendUint32(command, noFile), firstEvent)
	if err := l.dump(ctx, append(le.AppendUint32(command, uint32(len(set))), set...)); err != nil {
		return err
	}
	if hasBoth {
		if err := l.checkHistory(ctx, at); err != nil {
			return err
		}
	}
	// The server has refused only GTIDs of its own that it lacks. Those that it has logged may still be committing.
	rows, err := l.server.query(ctx, "SELECT WAIT_FOR_EXECUTED_GTID_SET("+quoteText(l.gtids.String())+", 30)")
	if err == nil && rows[0][0] != "0" {
		return errReset
	}
	return err
}

// checkHistory makes sure that the stored GTIDs still name the same transactions, since a server that was reset or restored gives them
// out again. The place that was stored with them must still be in the log, unless that has moved on and purged it.
func (l *changeLog) checkHistory(ctx context.Context, stored string) error {
	file, _, _ := strings.Cut(stored, "@")
	at, err := parsePlace(file)
	if err != nil {
		return err
	} else if l.position.compare(place{file: at.file}) < 0 {
		return errReset
	} else if at.offset > math.MaxUint32 {
		stored = place{at.file, firstEvent}.String() + stored[len(file):]
	}
	c, err := l.server.another(ctx)
	if err != nil {
		return err
	}
	defer c.close()
	defer context.AfterFunc(ctx, c.close)()
	if err := (&changeLog{server: l.server, conn: c}).startAtPlace(ctx, stored); !errors.Is(err, errPurged) {
		return err
	}
	return nil
}

func (l *changeLog) startAtPlace(ctx context.Context, stored string) error {
	stored, created, _ := strings.Cut(stored, "@")
	at, err := parsePlace(stored)
	if err != nil {
		return err
	} else if at.offset > math.MaxUint32 {
		return &mirror.LostError{Cause: "without GTIDs the server cannot start its log at " + stored + ", which is past 4 GB"}
	}
	command := binary.LittleEndian.AppendUint32([]byte{protocol.COM_BINLOG_DUMP}, uint32(at.offset))
	command = binary.LittleEndian.AppendUint32(append(command, 0, 0), replicaID())
	if err := l.dump(ctx, append(command, at.file...)); err != nil {
		return err
	} else if created != "" && created != fmt.Sprint(l.created) {
		return errReset
	}
	return nil
}

// replicaID may be any but 0. The server ends another reader that has the same one only if neither has a uuid.
func replicaID() uint32 { return rand.Uint32() | 1<<31 }

// dump asks for the log. If the server cannot start where it is asked to, it says so before it describes a file.
func (l *changeLog) dump(ctx context.Context, command []byte) error {
	err := l.conn.exec(ctx, fmt.Sprintf(`SET @source_binlog_checksum = 'NONE', @source_heartbeat_period = %d, @replica_uuid = '%s',
		@master_binlog_checksum = 'NONE', @master_heartbeat_period = %[1]d, @slave_uuid = '%[2]s'`, time.Second, uuid.New()))
	if err == nil {
		l.wire, err = l.conn.stream(command)
	}
	for err == nil && l.created == 0 {
		var e event
		if e, err = l.receive(longestSilence); err == nil {
			err = l.apply(ctx, nil, e)
		}
	}
	l.position = l.read
	return err
}
