package format

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/table/format/internal/cdc"
	"github.com/tarnlake/tarn/table/format/internal/source"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// Format is a way to hold rows in a file.
type Format string

// The formats that can be read.
const (
	CSV      Format = "csv"
	JSONL    Format = "jsonl" // JSON objects, one to a line
	JSON     Format = "json"  // JSON objects, in any layout; read just as JSONL is
	Parquet  Format = "parquet"
	Arrow    Format = "arrow" // the IPC stream or file
	Debezium Format = "debezium"
	Canal    Format = "canal"
	Maxwell  Format = "maxwell"
)

var readable = []Format{CSV, JSONL, JSON, Parquet, Arrow, Debezium, Canal, Maxwell}

// captures reports whether f is a format of change capture.
func (f Format) captures() bool { return f == Debezium || f == Canal || f == Maxwell }

// detectBytes is how far detect looks into a file.
const detectBytes = 1 << 20

// detect tells a stream's format from its first bytes. It waits for no more of them than it needs. With likelyCSV, it takes
// no first lines for bad ones of JSON.
func detect(s *source.Stream, t *target.Target, likelyCSV bool) (Format, error) {
	head, err := s.Peek(detectBytes, source.Forever, func(head []byte) bool { return formatOf(head) != "" })
	switch f := formatOf(head); {
	case err != nil && !errors.Is(err, io.EOF):
		return "", err
	case f == JSON, f == CSV && t.Reject && !likelyCSV && startsWithinJSON(s, t):
		return detectCapture(s, t), nil
	case f != "":
		return f, nil
	case string(head) == "PAR1":
		return "", fault.Invalidf("%s: the Parquet file is cut off", s.File.Name)
	case bytes.ContainsAny(head, "{[") || jsonscan.SkipSpace(head, 0) == len(head):
		return JSON, nil
	case bytes.Contains(head, tombstone) && t.Find(string(tombstone)) == target.Unknown:
		return Debezium, nil
	default:
		return CSV, nil
	}
}

// startsWithinJSON reports whether text is JSON Lines whose first lines are bad: a line opens an object before any names a
// column, as a header would.
func startsWithinJSON(s *source.Stream, t *target.Target) bool {
	mostBad := 100
	if t.Evolve && !s.File.Regular() { // a header may have only new names, and the rows below it must not wait
		mostBad = 1
	}
	var is bool
	look := func(head []byte) (sure bool) {
		for range mostBad {
			line, rest, whole := bytes.Cut(head, []byte("\n"))
			if !whole || namesColumn(line, t) {
				return whole
			}
			head = rest
			if is = opensObject.Match(head); is {
				return true
			}
		}
		return len(bytes.TrimLeft(head, `{ "`)) > 0
	}
	head, _ := s.Peek(detectBytes, source.Forever, look) // the next read meets any error again
	look(head)
	return is
}

var opensObject = regexp.MustCompile(`^\{ *"[^"]`)

func namesColumn(line []byte, t *target.Target) bool {
	cells := strings.FieldsFunc(string(line), func(r rune) bool { return strings.ContainsRune(",;|\t", r) })
	return slices.ContainsFunc(cells, func(name string) bool { return t.Find(strings.Trim(name, "\" \r")) != target.Unknown })
}

// detectCapture tells messages of change capture from plain JSON.
func detectCapture(s *source.Stream, t *target.Target) Format {
	var maker string
	look := func(head []byte) (sure bool) {
		maker, sure = cdc.Detect(head, func(name string) bool { return t.Find(name) != target.Unknown }, t.Rules)
		return sure
	}
	head, _ := s.Peek(4*detectBytes, source.Forever, look) // the next read meets any error again
	look(head)
	return cmp.Or(Format(maker), JSON)
}

// tombstone is how a Kafka record with no value appears in a file of change capture.
var tombstone = []byte("null")

// formatOf returns "" if more bytes are needed to tell.
func formatOf(head []byte) Format {
	start := string(head[:min(len(head), 8)])
	for _, m := range [...]struct {
		magic  string
		format Format
	}{{"ARROW1\x00", Arrow}, {"\xff\xff\xff\xff", Arrow}} {
		if strings.HasPrefix(start, m.magic) {
			return m.format
		} else if strings.HasPrefix(m.magic, start) {
			return ""
		}
	}
	// A page header follows the magic, or in an encrypted file its length. Text may go on as PARENT.
	for _, magic := range [...]string{"PAR1", "PARE"} {
		rest, ok := strings.CutPrefix(start, magic)
		if ok && strings.ContainsFunc(rest, func(r rune) bool { return r < ' ' && !unicode.IsSpace(r) }) {
			return Parquet
		} else if ok && len(rest) < 4 && !strings.Contains(rest, "\n") || strings.HasPrefix(magic, start) {
			return ""
		}
	}
	first := jsonscan.SkipSpace(head, 0)
	for bytes.HasPrefix(head[first:], tombstone) { // change capture may start with tombstones
		first = jsonscan.SkipSpace(head, first+len(tombstone))
	}
	// A CSV header may start with a bracket too, as in [id],[name].
	switch second := jsonscan.SkipSpace(head, first+1); {
	case bytes.HasPrefix(tombstone, head[first:]):
		return ""
	case head[first] != '{' && head[first] != '[':
		return CSV
	case second == len(head):
		return ""
	case head[first] == '{' || strings.IndexByte(`{[]"0123456789`, head[second]) >= 0:
		return JSON
	default:
		return CSV
	}
}
