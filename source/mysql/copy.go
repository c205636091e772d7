package mysql

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/bitutil"
	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tarnlake/tarn/source/internal/vector"
)

// read runs a prepared statement, whose rows come in binary. As text, a FLOAT would lose digits.
func (s *snapshot) read(ctx context.Context, c *conn, where string, rows *vector.Rows) error {
	defer context.AfterFunc(ctx, c.close)()
	if err := c.socket.SetDeadline(time.Now().Add(longestSilence)); err != nil {
		return err
	}
	var names []string
	for _, column := range s.table.Columns {
		names = append(names, quoteName(column.Name))
	}
	statement, err := c.client.Prepare("SELECT " + strings.Join(names, ", ") + " FROM " + s.name() + where)
	if err != nil {
		return err
	}
	fields, err := statement.GetColumnFields()
	if err != nil {
		return err
	}
	const noCursor, once = 0, 1
	w, err := c.stream(append(binary.LittleEndian.AppendUint32([]byte{protocol.COM_STMT_EXECUTE}, statement.ID), noCursor, once, 0, 0, 0))
	if err != nil {
		return err
	}
	for range 1 + len(fields) { // their number, and their descriptions once more
		if _, err := w.next(longestSilence); err != nil {
			return changedOr(err)
		}
	}
	var e encoder
	for {
		packet, err := w.next(time.Hour) // the server may have many deleted rows to pass
		if err != nil || packet[0] == protocol.EOF_HEADER {
			return changedOr(err)
		}
		r := reader{rest: packet[1:]}
		const unusedBits = 2
		nulls := r.bytes((len(fields) + unusedBits + 7) / 8)
		for i := 0; i < len(fields) && !r.short; i++ {
			if bitutil.BitIsSet(nulls, i+unusedBits) {
				rows.Columns[i].Null()
			} else if err := e.addSelected(rows.Columns[i], fields[i], &r); err != nil {
				if err := s.server.valueError(s.table, i, err); err != nil {
					return err
				}
			}
		}
		if r.short {
			return errShort
		}
		if err := rows.Upsert(ctx, len(packet)); err != nil {
			return err
		}
	}
}

// addSelected adds a value of a binary result.
func (e *encoder) addSelected(v *vector.Vector, f *protocol.Field, r *reader) error {
	unsigned := f.Flag&protocol.UNSIGNED_FLAG != 0
	switch f.Type {
	case protocol.MYSQL_TYPE_TINY:
		e.addInteger(v, r, 1, unsigned)
	case protocol.MYSQL_TYPE_SHORT, protocol.MYSQL_TYPE_YEAR:
		e.addInteger(v, r, 2, unsigned)
	case protocol.MYSQL_TYPE_INT24, protocol.MYSQL_TYPE_LONG:
		e.addInteger(v, r, 4, unsigned)
	case protocol.MYSQL_TYPE_LONGLONG:
		e.addInteger(v, r, 8, unsigned)
	case protocol.MYSQL_TYPE_BIT:
		e.addUnsigned(v, r.big(int(r.packed())))
	case protocol.MYSQL_TYPE_FLOAT:
		e.addFloat(v, float64(math.Float32frombits(uint32(r.little(4)))), 32)
	case protocol.MYSQL_TYPE_DOUBLE:
		e.addFloat(v, math.Float64frombits(r.little(8)), 64)
	case protocol.MYSQL_TYPE_NEWDECIMAL:
		addDecimal(v, r.counted())
	case protocol.MYSQL_TYPE_DATE, protocol.MYSQL_TYPE_DATETIME, protocol.MYSQL_TYPE_TIMESTAMP:
		var b [11]byte // it may be cut short where the rest is zero
		copy(b[:], r.counted())
		m := moment{int(binary.LittleEndian.Uint16(b[:])), int(b[2]), int(b[3]), clock{int(b[4]), int(b[5]), int(b[6]), int(binary.LittleEndian.Uint32(b[7:]))}}
		return e.addMoment(v, m, f.Type != protocol.MYSQL_TYPE_DATE, int(f.Decimal))
	case protocol.MYSQL_TYPE_TIME:
		var b [12]byte
		copy(b[:], r.counted())
		e.addTime(v, b[0] == 1, clock{24*int(binary.LittleEndian.Uint32(b[1:])) + int(b[5]), int(b[6]), int(b[7]), int(binary.LittleEndian.Uint32(b[8:]))}, int(f.Decimal))
	case protocol.MYSQL_TYPE_VECTOR:
		e.addVector(v, r.counted())
	case protocol.MYSQL_TYPE_JSON:
		addJSON(v, r.counted())
	case protocol.MYSQL_TYPE_STRING, protocol.MYSQL_TYPE_VAR_STRING, protocol.MYSQL_TYPE_BLOB, protocol.MYSQL_TYPE_GEOMETRY:
		if f.Charset == binaryCollation && f.Flag&(protocol.ENUM_FLAG|protocol.SET_FLAG) == 0 {
			e.addBinary(v, r.counted())
		} else {
			v.Bytes(r.counted())
		}
	default:
		return fmt.Errorf("it has the server's type %d, which tarn does not understand", f.Type)
	}
	return nil
}
