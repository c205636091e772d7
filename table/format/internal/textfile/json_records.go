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

// Fill implements syntax. It adds a column for each name that it meets.
func (s jsonSyntax) Fill(g *cellBlock, at int) (int, *badInput) {
	f, ok := g.State.(*fields)
	if !ok {
		f = &fields{byName: map[string]int{}, list: make([]field, 1)}
		g.State = f
	}
	for _, cells := range g.Columns {
		clear(cells[:])
	}
	src := g.Chunk.Text
	// A full grid still looks past its last record, to tell whether that ends the chunk.
	for g.Records = g.Records[:0]; ; {
		start, err := s.seek(g.Chunk, at)
		switch {
		case err != nil:
			return at, &badInput{At: min(start, len(bytes.TrimRight(src, " \t\r\n"))), Err: err}
		case start == len(src):
			return start, nil
		case len(g.Records) == blockRows:
			return at, nil
		case src[start] != '{':
			return at, notObject(src, start)
		}
		end, name, err := f.object(g, start)
		if err != nil {
			return at, &badInput{At: faultAt(src, start, end, err), Column: name, Err: err}
		}
		if !s.SkipEmpty || jsonscan.SkipSpace(src, start+1) < end-1 {
			g.Records = append(g.Records, recordPlace{Start: int32(start), Resume: int32(at)})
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

// fields remembers the names met in a chunk. Objects mostly repeat one order and one spacing, so the text between
// two values is predicted and only compared.
type fields struct {
	byName map[string]int
	list   []field // for the start of an object, and then for each column of the grid
}

type field struct {
	gap  []byte // what last followed this field's value, up to the next value
	next int    // the field that gap names
}

// object stores the object at the given position as g's next record. It returns the position after it or, with
// an error, of the fault, and then perhaps the name of the field at fault.
func (f *fields) object(g *cellBlock, at int) (end int, name string, err error) {
	src, row := g.Chunk.Text, len(g.Records)
	for current := 0; ; {
		if p := &f.list[current]; p.next != 0 && bytes.HasPrefix(src[at:], p.gap) {
			current, at = p.next, jsonscan.SkipSpace(src, at+len(p.gap))
		} else if current, at, err = f.name(g, current, at); current == 0 {
			return at, "", err
		}
		cell := &g.Columns[current-1][row]
		if cell.Kind != target.Missing {
			return at, g.Names[current-1], errFieldTwice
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
			return at, g.Names[current-1], err
		}
	}
}

var kinds = [...]target.Kind{jsonscan.Null: target.Null, jsonscan.Bool: target.Bool, jsonscan.Number: target.Number,
	jsonscan.Object: target.Nested, jsonscan.Array: target.Nested}

// scanOther scans any value but a string. It admits the words that Python writes for floats that JSON lacks.
func scanOther(src []byte, at int) (target.Kind, int, error) {
	value, end, err := jsonscan.Scan(src, at)
	if err != nil {
		for _, word := range [...]string{"NaN", "Infinity", "-Infinity"} {
			if bytes.HasPrefix(src[at:], []byte(word)) {
				return target.Number, at + len(word), nil
			}
		}
	}
	return kinds[value.Kind], end, err
}

// name reads from the opening brace, or the end of the given field's value, to the start of the next value. It
// returns that value's field, or 0 at the end of the object or an error.
func (f *fields) name(g *cellBlock, after, from int) (found, at int, err error) {
	src := g.Chunk.Text
	if at = jsonscan.SkipSpace(src, from); after == 0 {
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
		g.Add(string(name))
		f.byName[g.Names[found-1]], f.list = found, append(f.list, field{})
	}
	f.list[after] = field{src[from:at], found}
	return found, at, nil
}
