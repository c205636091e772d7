package mysql

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	protocol "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/google/uuid"
)

// A mirror stores the set of GTIDs that it has read, if the server has them, and a place with the time at which its file was made:
// "GTIDS in FILE:OFFSET@SECONDS". It goes on from the set if there is one. While it is connected it always compares places, since the
// server's own set of GTIDs lags behind what a snapshot may see.

const thenPlace = " in "

// place is an offset in one of the log's files.
type place struct {
	file   string
	offset uint64
}

func (p place) String() string { return p.file + ":" + strconv.FormatUint(p.offset, 10) }

func parsePlace(text string) (place, error) {
	colon := strings.LastIndexByte(text, ':')
	offset, err := strconv.ParseUint(text[colon+1:], 10, 64)
	if colon < 0 || err != nil {
		return place{}, fmt.Errorf("%q is no position in a binary log", text)
	}
	return place{text[:colon], offset}, nil
}

// compare orders files by their numbers, which may outgrow their six digits.
func (p place) compare(q place) int {
	a, b := p.file[strings.LastIndexByte(p.file, '.')+1:], q.file[strings.LastIndexByte(q.file, '.')+1:]
	return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b), cmp.Compare(p.offset, q.offset))
}

// noGTIDs is the position of a server that has yet to commit anything, since an empty one means none at all.
const noGTIDs = "no GTIDs"

// isPlace tells a stored place from a set of GTIDs, which has no dot.
func isPlace(position string) bool { return strings.Contains(position, ".") }

func parseGTIDs(text string) (*protocol.MysqlGTIDSet, error) {
	set, err := protocol.ParseMysqlGTIDSet(strings.TrimPrefix(text, noGTIDs))
	if err != nil {
		return nil, fmt.Errorf("%q is no set of GTIDs: %w", text, err)
	}
	return set.(*protocol.MysqlGTIDSet), nil
}

func formatGTIDs(set *protocol.MysqlGTIDSet) string { return cmp.Or(set.String(), noGTIDs) }

// gtid names one transaction.
type gtid struct {
	server uuid.UUID
	tag    protocol.Tag
	number int64
}

func (g gtid) addTo(set *protocol.MysqlGTIDSet) {
	if runs := (*set)[g.server][g.tag]; len(runs) > 0 && runs[len(runs)-1].Stop == g.number {
		runs[len(runs)-1].Stop++ // the usual case, which needs no sorting
	} else {
		set.AddGTIDWithTag(g.server, g.tag, g.number)
	}
}

func (g gtid) String() string {
	if tag := g.tag.String(); tag != "" {
		return fmt.Sprintf("%s:%s:%d", g.server, tag, g.number)
	}
	return fmt.Sprintf("%s:%d", g.server, g.number)
}
