package mysql

import (
	"bytes"
	"context"
	"fmt"
	"strconv"

	protocol "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/tarnlake/tarn/source/internal/catalog"
)

const tableIDSize = 6

// tableMap is a table as the log describes it before the rows of each statement.
type tableMap struct {
	raw []byte
	id  string // the mirror's

	// The rest is set once it is needed.
	columns []loggedColumn
	matched *catalog.Table // the description that was found to have these columns
	places  []int          // of each column in that
	key     []int          // the key's columns
}

// readMap keeps what is known of a map that is the same as last time, as nearly all are.
func (l *changeLog) readMap(body []byte) error {
	r := reader{rest: body}
	number := r.little(tableIDSize)
	if m := l.maps[number]; m != nil && bytes.Equal(m.raw, r.rest) {
		return nil
	}
	raw := bytes.Clone(r.rest)
	r.bytes(2) // flags
	schema, _, name := r.bytes(int(r.little(1))), r.little(1), r.bytes(int(r.little(1)))
	if r.short {
		return errShort
	}
	l.maps[number] = &tableMap{raw: raw, id: l.server.stored(string(schema), string(name)).id()}
	return nil
}

// match reads a map's columns, and finds them in a description of its table. If it cannot, it says why.
func (l *changeLog) match(ctx context.Context, m *tableMap, t *catalog.Table) (why string, _ error) {
	var e replication.TableMapEvent // as it is, it expects no table id
	if err := e.Decode(m.raw); err != nil {
		return "", fmt.Errorf("the log's description of %s: %w", t.FullName(), err)
	} else if len(e.ColumnName) == 0 {
		return "some of its changes were logged while binlog_row_metadata was not FULL", nil
	}
	types := bytes.Clone(e.ColumnType)
	for i, typ := range types {
		if typ == protocol.MYSQL_TYPE_VECTOR { // the server lists a collation for it, which the library does not expect
			e.ColumnType[i] = protocol.MYSQL_TYPE_BLOB
		}
	}
	unsigned, collations, labelCollations := e.UnsignedMap(), e.CollationMap(), e.EnumSetCollationMap()
	enums, sets := e.EnumStrValueMap(), e.SetStrValueMap()

	var logged catalog.Table
	m.columns, m.key = make([]loggedColumn, len(types)), nil
	for i, typ := range types {
		c, collation := &m.columns[i], int(max(collations[i], labelCollations[i]))
		c.unsigned, c.isBinary = unsigned[i], collation == binaryCollation || typ == protocol.MYSQL_TYPE_GEOMETRY
		declared, err := c.layOut(typ, int(e.ColumnMeta[i]))
		if err == nil && collation != 0 {
			c.charset, err = l.charsetOf(collation)
		}
		if err == nil {
			err = c.setLabels(ctx, append(enums[i], sets[i]...))
		}
		if err != nil {
			return "", fmt.Errorf("%s.%s: %w", t.FullName(), e.ColumnName[i], err)
		}
		logged.Columns = append(logged.Columns, catalog.Column{Name: string(e.ColumnName[i]), Type: declared.tarnType()})
	}
	for _, column := range e.PrimaryKey {
		m.key = append(m.key, int(column))
	}
	logged.Key = m.key
	if m.places = matchColumns(&logged, t); m.places == nil {
		return "the log's rows have other columns or another key than expected", nil
	}
	m.matched = t
	return "", nil
}

func (c *loggedColumn) setLabels(ctx context.Context, labels []string) (err error) {
	for _, label := range labels {
		text := []byte(label)
		if c.charset != nil {
			if text, err = c.charset.appendUTF8(ctx, nil, text); err != nil {
				return err
			}
		}
		c.labels = append(c.labels, text)
	}
	return nil
}

// plainTypes has the types of the log that need no metadata. A time takes a byte more for every two digits after the point.
var plainTypes = map[byte]struct {
	name string
	size int
}{
	protocol.MYSQL_TYPE_TINY: {"tinyint", 1}, protocol.MYSQL_TYPE_SHORT: {"smallint", 2}, protocol.MYSQL_TYPE_INT24: {"mediumint", 3},
	protocol.MYSQL_TYPE_LONG: {"int", 4}, protocol.MYSQL_TYPE_LONGLONG: {"bigint", 8}, protocol.MYSQL_TYPE_YEAR: {"year", 1},
	protocol.MYSQL_TYPE_FLOAT: {"float", 4}, protocol.MYSQL_TYPE_DOUBLE: {"double", 8}, protocol.MYSQL_TYPE_DATE: {"date", 3},
	protocol.MYSQL_TYPE_DATETIME2: {"datetime", 5}, protocol.MYSQL_TYPE_TIMESTAMP2: {"timestamp", 4}, protocol.MYSQL_TYPE_TIME2: {"time", 3},
}

// layOut sets a column's layout from its type and metadata in the log, and returns a declaration that has the same type in tarn.
func (c *loggedColumn) layOut(typ byte, meta int) (columnType, error) {
	plain, isPlain := plainTypes[typ]
	t := columnType{name: plain.name, unsigned: c.unsigned}
	if c.typ, c.size = typ, plain.size; !isPlain && c.isBinary {
		t.name = "blob"
	} else if !isPlain {
		t.name = "text"
	}
	high, low := meta>>8, meta&0xff
	switch typ {
	case protocol.MYSQL_TYPE_DATETIME2, protocol.MYSQL_TYPE_TIMESTAMP2, protocol.MYSQL_TYPE_TIME2:
		c.scale = min(meta, 6)
		c.size += (c.scale + 1) / 2
	case protocol.MYSQL_TYPE_NEWDECIMAL:
		c.precision, c.scale, c.size = high, low, decimalSize(high, low)
		t.name, t.arguments = "decimal", []string{strconv.Itoa(high), strconv.Itoa(low)}
	case protocol.MYSQL_TYPE_BIT:
		c.size = high + min(low, 1)
		t.name, t.arguments = "bit", []string{strconv.Itoa(8*high + low)}
	case protocol.MYSQL_TYPE_JSON:
		c.prefix, t.name = meta, "json"
	case protocol.MYSQL_TYPE_VECTOR:
		c.prefix, t.name = meta, "vector"
	case protocol.MYSQL_TYPE_BLOB, protocol.MYSQL_TYPE_GEOMETRY:
		c.prefix = meta
	case protocol.MYSQL_TYPE_VARCHAR:
		c.prefix = 1 + min(high, 1)
	case protocol.MYSQL_TYPE_STRING:
		if byte(high) == protocol.MYSQL_TYPE_ENUM || byte(high) == protocol.MYSQL_TYPE_SET {
			c.typ, c.size, t.name = byte(high), low, "text"
			break
		}
		length := (high&0x30^0x30)<<4 | low // its top two bits are flipped into the type
		if c.prefix = 1 + min(length>>8, 1); c.isBinary {
			c.padTo = length
		}
	default:
		if !isPlain {
			return t, unknownType(typ)
		}
	}
	return t, nil
}
