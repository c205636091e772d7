package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table/format/internal/source"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

const (
	// headBytes bounds the header and any title above it. It holds the most columns, with the longest names.
	headBytes = 4 << 20
	// sampleBytes is the least that is sampled of a file, or of a pipe that does not pause.
	sampleBytes = 64 << 10
	// headerWait is how long a pipe is given to show a better header than one with unknown names.
	headerWait = 250 * time.Millisecond
)

// openCSV reads s as far as the end of its header, and returns its syntax and a reader of the rest. The delimiter is
// found if it is 0. The names of t, which may have no columns, help to find the header. An empty file gives io.EOF.
func openCSV(s *source.Stream, delimiter byte, t *target.Target, recovery Recovery) (*csvSyntax, *chunkReader, error) {
	delimiters, line := []byte(",;\t|"), int64(1)
	if declared := cutDeclaration(s); declared != 0 {
		delimiters, line = []byte{declared}, 2
	}
	if delimiter != 0 {
		delimiters = []byte{delimiter}
	}
	head, h, err := findHeader(s, delimiters, t)
	if err != nil {
		return nil, nil, err
	}
	r := h.record()
	syntax := &csvSyntax{dialect: h.dialect, Line: line + countLines(head[:r.start]), skipNull: t.Keyed}
	syntax.skipBlank = slices.ContainsFunc(t.Columns, func(c target.Column) bool {
		return c.Key && c.Type.Kind != schema.String && c.Type.Kind != schema.Binary
	})
	var charset source.Charset
	if s.UTF8() {
		charset = source.UTF8
	}
	if _, _, err = charset.Decode(head[r.start:r.end]); err == nil {
		err = syntax.setHeader(h, t)
	}
	if err != nil {
		return nil, nil, target.AtLine(s.File.Name, syntax.Line, "", err)
	}
	line += countLines(head[:r.end])
	s.Skip(r.end)
	return syntax, newChunkReader(s, &csvSplitter{dialect: syntax.dialect, recovers: recovery.Reject}, line, charset, recovery), nil
}

// cutDeclaration takes off a first line such as sep=; which tells Excel the delimiter. It returns 0 if there is none.
func cutDeclaration(s *source.Stream) byte {
	const prefix = "sep="
	head, _ := s.Peek(len(prefix)+3, source.Forever, func(head []byte) bool { // the next Peek meets any error again
		return !strings.HasPrefix(prefix, string(head[:min(len(head), len(prefix))]))
	})
	rest, ok := bytes.CutPrefix(head, []byte(prefix))
	if !ok || len(rest) < 2 || rest[1] != '\n' && rest[1] != '\r' || !strings.Contains(",;\t|:^~ ", string(rest[:1])) {
		return 0
	}
	s.Skip(len(prefix) + skipBreak(rest, 1))
	return rest[0]
}

// findHeader reads on until it has a header of known names and a row below it, or else a whole sample.
func findHeader(s *source.Stream, delimiters []byte, t *target.Target) (head []byte, h header, err error) {
	var samples []sample
	var found, onlyNames bool
	look := func(head []byte, ends bool) (enough bool) {
		samples = samples[:0]
		for _, delimiter := range delimiters {
			samples = append(samples, takeSample(head, ends, dialect{delimiter: delimiter}))
		}
		h, found, onlyNames = findByNames(samples, t)
		// Any byte below a header of one name will do, since there an empty line is a row.
		return onlyNames && (h.index+1 < len(h.records) || len(h.record().cells) == 1 && len(t.Columns) == 1 && h.record().end < len(head)) ||
			len(samples[0].records) == sampleRecords
	}
	head, err = s.Peek(headBytes, source.Forever, func(head []byte) bool { return look(head, false) || len(samples[0].records) > 1 })
	if err == nil {
		deadline := time.Now().Add(headerWait)
		head, err = s.Peek(headBytes, headerWait, func(head []byte) bool { return look(head, false) || time.Now().After(deadline) })
	}
	// Take what a pipe has ready, so that how its writer split the bytes does not change the sample.
	if err == nil {
		deadline := time.Now().Add(flushDelay)
		head, err = s.Peek(sampleBytes, time.Millisecond, func([]byte) bool { return time.Now().After(deadline) })
	}
	ends := errors.Is(err, io.EOF)
	look(head, ends)
	switch {
	case err != nil && !ends && (!onlyNames || h.index+1 == len(h.records)):
		return nil, h, err
	case len(samples[0].records) == 0 && ends:
		return nil, h, io.EOF
	case !found && len(t.Columns) > 0 && bytes.IndexByte(head, 0) >= 0, len(samples[0].records) == 0 && bytes.IndexByte(head, 0) >= 0:
		err = errNotText
	case len(samples[0].records) == 0:
		err = fault.Invalidf("no header ends within the limit of %d MiB; is the line too long, or a quote left open?", headBytes>>20)
	case found:
		return head, h, nil
	case samples[0].isCommentedJSON():
		err = fault.Invalidf("it looks like JSON below a comment or a code fence, which JSON cannot have; remove %s", text.Quote([]byte(samples[0].records[0].cells[0])))
	default:
		h, err = findByShape(samples)
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", s.File.Name, err)
	}
	return head, h, err
}

var errNotText = fault.Invalidf("this is not text, Parquet or Arrow; if it is, give --format or --encoding")

// setHeader takes the names from h, and learns from the rows below it whether cells are padded with spaces and
// whether rows end with a delimiter.
func (s *csvSyntax) setHeader(h header, t *target.Target) error {
	r, rows := h.record(), h.records[h.index+1:]
	every := func(holds func(sampleRecord) bool) bool {
		return len(rows) > 0 && !slices.ContainsFunc(rows, func(row sampleRecord) bool { return !holds(row) })
	}
	s.Names, s.unnamed = slices.Clone(r.cells), map[string]bool{}
	if len(r.cells) > 1 && r.padded && s.delimiter != ' ' {
		plain := rows
		rows = takeSample(h.head[r.end:], h.ends, dialect{s.delimiter, true}).records
		if s.padded = every(func(row sampleRecord) bool { return row.padded }); !s.padded {
			rows = plain
		}
	}
	if every(func(row sampleRecord) bool {
		return len(row.cells) == len(r.cells)+1 && strings.TrimSpace(row.cells[len(r.cells)]) == ""
	}) {
		s.Names = append(s.Names, "") // the rows end with a delimiter
	}
	for i, name := range s.Names {
		if t.Find(name) == target.Unknown {
			name = target.Trim(name)
		}
		if trimmed := strings.TrimSpace(name); s.padded && len(trimmed) > 2 && trimmed[0] == '"' && strings.HasSuffix(trimmed, `"`) {
			name = trimmed[1 : len(trimmed)-1]
		}
		s.Names[i] = name
		if name == "" {
			s.Names[i] = fmt.Sprintf("column%d", i+1)
			s.unnamed[s.Names[i]] = true
		} else {
			s.named = i + 1
		}
	}
	switch {
	case slices.ContainsFunc(s.Names, func(name string) bool { return strings.Contains(name, "\x00") }):
		return errNotText
	case r.err != nil:
		return r.err
	case s.named > limit.Columns+2 || len(s.Names) > 2*limit.Columns: // _op and _commit are no columns
		return fmt.Errorf("the header has more than %d columns", limit.Columns)
	}
	return s.checkDistinct(t)
}

func (s *csvSyntax) checkDistinct(t *target.Target) error {
	seen := map[string]bool{}
	for _, name := range s.Names {
		if i := t.Find(name); i >= 0 {
			name = t.Columns[i].Name
		} else if t.IgnoreUnknown && i == target.Unknown {
			continue
		}
		if seen[name] {
			return fmt.Errorf("the header has column %.255q twice; remove or rename one", name)
		}
		seen[name] = true
	}
	return nil
}
