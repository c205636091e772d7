package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"unicode/utf8"

	"github.com/tarnlake/tarn/server/command"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

const (
	mostKeys   = 100_000
	mostValues = 20 * mostKeys
	keysAtOnce = 1024 // bounds the rows in memory
)

func lookUp(r *request) error {
	var columns []string
	var at table.At
	var as format.Format
	t, err := r.tableWith(command.Names(&columns, "columns", ""), atParam(&at), formatParam(&as))
	if err != nil {
		return err
	}
	text, err := r.readText()
	if err != nil {
		return err
	}
	keys, err := parseKeys(text)
	if err != nil {
		return err
	}
	snapshot, err := t.Snapshot(r.ctx, at)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	out := rowWriter{reply: &r.reply, format: as}
	for from := 0; from == 0 || from < len(keys); from += keysAtOnce {
		rows, _, err := snapshot.Lookup(r.ctx, keys[from:min(from+keysAtOnce, len(keys))], columns...)
		if err != nil {
			return err
		}
		err = out.write(rows)
		rows.Release()
		if err != nil {
			return err
		}
	}
	return out.close()
}

// parseKeys reads a JSON array of keys, each a value or an array of values. A number is kept as its text, so that none is rounded.
func parseKeys(text []byte) (keys []table.Key, _ error) {
	d := json.NewDecoder(bytes.NewReader(text))
	d.UseNumber()
	bad := func(err error) ([]table.Key, error) {
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		return nil, invalidf(`the body must be a JSON array of keys, such as [1, 2] or [["a", 1], ["b", 2]]; at byte %d: %w`, d.InputOffset(), err)
	}
	if !utf8.Valid(text) { // the decoder would put another character in its place, and so look up another key
		return nil, invalidf("the body is not UTF-8")
	}
	for depth, values := 0, 0; len(keys) <= mostKeys && values <= mostValues; values++ {
		token, err := d.Token()
		if err != nil {
			return bad(err)
		}
		if number, ok := token.(json.Number); ok {
			token = number.String()
		}
		switch _, isDelim := token.(json.Delim); {
		case token == json.Delim('[') && depth < 2:
			depth++
			if depth == 2 {
				keys = append(keys, nil)
			}
		case token == json.Delim(']') && depth == 2:
			depth--
		case token == json.Delim(']'):
			if _, err := d.Token(); !errors.Is(err, io.EOF) {
				return bad(errors.New("more follows the array"))
			}
			return keys, nil
		case isDelim || depth == 0:
			return bad(errors.New("this is no key"))
		case depth == 1:
			keys = append(keys, table.Key{token})
		default:
			keys[len(keys)-1] = append(keys[len(keys)-1], token)
		}
	}
	return nil, statusErrorf(http.StatusRequestEntityTooLarge, "a lookup takes up to %d keys; send fewer at once", mostKeys)
}
