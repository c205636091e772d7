package textfile

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

var errFieldTwice = errors.New("the object has this field twice")

// fill implements syntax. It adds a column for each name that it meets.
func (s jsonSyntax) fill(b *cellBlock, at int) (int, *badInput) {
	if b.fields == nil {
		b.fields = &fieldCache{byName: map[string]int{}, list: make([]field, 1)}
	}
	for _, cells := range b.Columns {
		clear(cells[:])
	}
	src := b.Chunk.Text
	// A full block still looks past its last record, to tell whether that ends the chunk.
	for b.Records = b.Records[:0]; ; {
		start, err := s.seek(b.Chunk, at)
		switch {
		case err != nil:
			return at, &badInput{At: min(start, len(bytes.TrimRight(src, " \t\r\n"))), Err: err}
		case start == len(src):
			return start, nil
		case len(b.Records) == b.Room:
			return at, nil
		case src[start] != '{':
			return at, notObject(src, start)
		case len(b.Records) == 0 && s.startsCutLines(src, start): // a block begins after each bad record
			return at, &badInput{At: start, Err: jsonscan.ErrCutOff}
		}
		end, name, err := b.fields.object(b, start)
		if err == nil && s.checksEnds && (end == len(src) || src[end] != '\n') {
			err = s.checkAfter(src, end)
		}
		if err != nil {
			return at, &badInput{At: faultAt(src, start, end, err), Column: name, Err: err}
		}
		if !s.SkipEmpty || jsonscan.SkipSpace(src, start+1) < end-1 {
			b.Records = append(b.Records, recordPlace{Start: int32(start), Resume: int32(at)})
		}
		at = end
	}
}

func notObject(src []byte, at int) *badInput {
	value, _, err := jsonscan.Scan(src, at)
	if err != nil {
		return &badInput{At: at, Err: jsonscan.Unexpected(src, at, "an object")}
	}
	return &badInput{At: at, Err: fmt.Errorf("%s is not a JSON object, as each row must be", text.Quote(value.Raw))}
}

// fieldCache remembers the names met in a chunk. Objects mostly repeat one order and one spacing, so the text between
// two values is predicted and only compared.
type fieldCache struct {
	byName map[string]int
	list   []field // for the start of an object, and then for each column of the block
}

type field struct {
	gap  []byte // what last followed this field's value, up to the next value
	next int    // the field that gap names
}

// object stores the object at the given position as b's next record. It returns the position after it or, with
// an error, of the fault, and then perhaps the name of the field at fault.
func (f *fieldCache) object(b *cellBlock, at int) (end int, name string, err error) {
	src, row := b.Chunk.Text, len(b.Records)
	for current := 0; ; {
		if p := &f.list[current]; p.next != 0 && bytes.HasPrefix(src[at:], p.gap) {
			current, at = p.next, jsonscan.SkipSpace(src, at+len(p.gap))
		} else if current, at, err = f.name(b, current, at); current == 0 {
			return at, "", err
		}
		cell := &b.Columns[current-1][row]
		if cell.Kind != target.Missing {
			return at, b.Names[current-1], errFieldTwice
		}
		start, kind := at, target.Number
		switch {
		case at < len(src) && src[at] == '"':
			var escaped bool
			if at, escaped, err = jsonscan.ScanString(src, at); escaped {
				*cell = target.Cell{Start: int32(start + 1), End: int32(at - 1), Kind: target.Escaped}
			} else {
				*cell = target.Cell{Start: int32(start + 1), End: int32(at - 1), Kind: target.String}
			}
		case at < len(src) && src[at]-'0' <= 9:
			at, err = jsonscan.ScanNumber(src, at)
			*cell = target.Cell{Start: int32(start), End: int32(at), Kind: kind}
		default:
			kind, at, err = scanOther(src, at)
			*cell = target.Cell{Start: int32(start), End: int32(at), Kind: kind}
		}
		if err != nil {
			return at, b.Names[current-1], err
		}
	}
}

// scanOther scans any value but a string. It admits the words that Python writes for floats that JSON lacks.
func scanOther(src []byte, at int) (target.CellKind, int, error) {
	value, end, err := jsonscan.Scan(src, at)
	if err == nil {
		return target.CellOf(value).Kind, end, nil
	}
	if end, err = jsonscan.ScanLenient(src, at); value.Kind >= jsonscan.Object {
		return target.Lenient, end, err
	}
	return target.Number, end, err
}

// name reads from the opening brace, or the end of the given field's value, to the start of the next value. It
// returns that value's field, or 0 at the end of the object or an error.
func (f *fieldCache) name(b *cellBlock, after, from int) (found, at int, err error) {
	src := b.Chunk.Text
	at = jsonscan.SkipSpace(src, from)
	if after == 0 {
		at = jsonscan.SkipSpace(src, at+1)
	}
	switch {
	case at < len(src) && src[at] == '}':
		return 0, at + 1, nil
	case after != 0 && (at == len(src) || src[at] != ','):
		return 0, at, jsonscan.Unexpected(src, at, "',' or '}'")
	case after != 0:
		at = jsonscan.SkipSpace(src, at+1)
	}
	quoted, at, err := jsonscan.ScanName(src, at)
	if err != nil {
		return 0, at, err
	}
	name, err := quoted.Text()
	if err != nil {
		return 0, at, err
	}
	if found = f.byName[string(name)]; found == 0 {
		if found = len(f.list); found > limit.Columns+2 { // _op and _commit are no columns
			return 0, at, fmt.Errorf("the objects have more than %d different fields", limit.Columns)
		}
		b.Add(string(name))
		f.byName[b.Names[found-1]], f.list = found, append(f.list, field{})
	}
	f.list[after] = field{src[from:at], found}
	return found, at, nil
}
