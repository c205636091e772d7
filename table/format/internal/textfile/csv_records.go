package textfile

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"

	"github.com/tarnlake/tarn/table/format/internal/target"
)

// csvSyntax is the dialect and the header of one CSV file.
type csvSyntax struct {
	dialect
	Names   []string        // of the columns; one that the header leaves blank is called column3, say
	unnamed map[string]bool // the made-up names
	Line    int64           // of the header

	named     int  // the cells up to the last that has a name; a record may leave out the rest
	skipNull  bool // pass over a record whose cells are all NULL
	skipBlank bool // pass over one whose cells are all blank too, since it has no key
}

// Check refuses a header that does not suit t.
func (s *csvSyntax) Check(t *target.Target) error {
	known := slices.ContainsFunc(s.Names, func(name string) bool { return t.Find(name) != target.Unknown })
	if known && t.OpColumn != "" && !slices.ContainsFunc(s.Names, t.IsOp) {
		return t.NoOp()
	}
	for _, name := range s.Names {
		switch {
		case t.Evolve || s.unnamed[name] || t.Find(name) != target.Unknown || known && t.IgnoreUnknown:
		case known:
			return t.NoColumn(name)
		default:
			return fmt.Errorf("%w (the line names no column at all: does the file lack a header, or need --delimiter?)", t.NoColumn(name))
		}
	}
	if key := t.MissingKey(s.Names); key != "" {
		return fmt.Errorf("the header lacks the key column %q", key)
	}
	return nil
}

// fill implements syntax.
func (s *csvSyntax) fill(b *cellBlock, at int) (int, *badInput) {
	for _, name := range s.Names[len(b.Names):] {
		b.Add(name)
	}
	src := b.Chunk.Text
	for b.Records = b.Records[:0]; at < len(src) && len(b.Records) < b.Room; {
		row := len(b.Records)
		count, end, err := s.record(src, at, b.Columns, row)
		if err != nil {
			return at, &badInput{At: end, Column: s.Names[min(count, len(s.Names)-1)], Err: err}
		}
		fits := count >= s.named && count <= len(s.Names)
		first := b.Columns[0][row]
		visible := fits && first.End > first.Start && src[first.Start]-'!' <= '~'-'!' // a quick proof that the row is not empty
		if visible || !s.skips(src, at, fits) {
			if !fits {
				return at, &badInput{At: at, Err: s.cellCountError(count, end == len(src))}
			}
			for _, cells := range b.Columns[count:] {
				cells[row] = target.Cell{Kind: target.Null}
			}
			b.Records = append(b.Records, recordPlace{Start: int32(at), Resume: int32(at)})
		}
		at = skipBreak(src, end)
	}
	return at, nil
}

// record stores the cells of the record at src[at]. It returns how many it has and where they end or, with an
// error, how many precede the bad one and where that starts.
func (s *csvSyntax) record(src []byte, at int, columns []*[blockRows]target.Cell, row int) (count, end int, err error) {
	delimiters := uint64(s.delimiter) * ones
	for {
		// The fast path is for cells with no quotes that end at a delimiter.
		for end = at; !s.padded && end+8 <= len(src) && src[at] != '"' && count < len(columns); {
			found := findStops(binary.LittleEndian.Uint64(src[end:end+8]), delimiters)
			if found == 0 {
				end += 8
				continue
			}
			if end += bits.TrailingZeros64(found) >> 3; src[end] != s.delimiter {
				break
			}
			kind := target.Bare
			if end == at {
				kind = target.Null
			}
			columns[count][row] = target.Cell{Start: int32(at), End: int32(end), Kind: kind}
			count, at, end = count+1, end+1, end+1
		}
		var c target.Cell
		if c, end, err = s.cell(src, at); err != nil {
			return count, at, err
		}
		if count < len(columns) {
			columns[count][row] = c
		}
		count, at = count+1, end+1
		if end == len(src) || src[end] != s.delimiter {
			return count, end, nil
		}
	}
}

// skips reports whether the record at src[at] is an empty row to pass over. fits says whether it has as many cells as
// the header. A blank record that does not fit is always skipped. One that fits is skipped only for a keyed table: to
// any other it is a row of NULLs.
func (s *csvSyntax) skips(src []byte, at int, fits bool) bool {
	if !fits && string(src[at:]) == "\x1a" { // the end of a file, as DOS marks it
		return true
	}
	for {
		c, end, _ := s.cell(src, at)
		if !isBlank(src, c) || fits && (!s.skipNull || c.Kind != target.Null && !s.skipBlank) {
			return false
		}
		at = end + 1
		if end == len(src) || src[end] != s.delimiter {
			return true
		}
	}
}

func (s *csvSyntax) cellCountError(count int, unended bool) error {
	problem := fmt.Sprintf("the header has %d cells but this row has %d", s.named, count)
	if s.named == 1 {
		problem = fmt.Sprintf("the header has one cell but this row has %d", count)
	}
	switch {
	case count > s.named:
		return fmt.Errorf("%s; put a value that holds %q in quotes, or give --delimiter", problem, s.delimiter)
	case unended:
		return fmt.Errorf("%s; is the file cut off?", problem)
	default:
		return fmt.Errorf("%s, so it lacks column %.255q", problem, s.Names[count])
	}
}
