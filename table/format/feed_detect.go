package format

import (
	"fmt"
	"unicode/utf8"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/table/format/internal/cdc"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// objectOf returns a message's value if that is a JSON object.
func objectOf(m *Message) (_ jsonscan.Value, ok bool) {
	if m.Err != nil || !utf8.Valid(m.Value) {
		return jsonscan.Value{}, false
	}
	v, err := jsonscan.Parse(m.Value)
	return v, err == nil && v.Kind == jsonscan.Object
}

// formatOf returns the format to read some messages in. The first that shows one settles it for all that follow.
func (f *Feed) formatOf(messages []Message) (Format, error) {
	s := &f.settings
	for i := 0; s.Format == "" && i < len(messages); i++ {
		found := f.shownBy(&messages[i])
		if err := f.checkFormat(found); err != nil {
			return "", fmt.Errorf("%s looks like %s: %w", f.options.Source, found, err)
		}
		s.Format = found
	}
	switch {
	case s.Format != "":
		return s.Format, nil
	case s.SourceTable != "" || s.PositionColumn != "":
		return Debezium, nil // as good as any, for tombstones and bad messages
	}
	return JSON, nil
}

// shownBy returns the format of a message. An object with none of the table's columns shows none, since it may be a stray one.
func (f *Feed) shownBy(m *Message) Format {
	row, ok := objectOf(m)
	if !ok {
		return ""
	}
	isColumn := func(name string) bool { return f.target.Find(name) != target.Unknown }
	if maker := cdc.DetectMessage(row, m.Schema != "", isColumn); maker != "" {
		return Format(maker)
	}
	for key := range row.Members() {
		if name, _ := key.Text(); isColumn(string(name)) {
			return JSON
		}
	}
	return ""
}

func (f *Feed) checkFormat(format Format) error {
	switch s := &f.settings; {
	case format != "" && !format.captures() && (s.SourceTable != "" || s.PositionColumn != ""):
		return errNotCapture
	case format.captures() && s.OpColumn != "":
		return fault.Invalidf("the messages of %s state their own ops; leave out --op-column, or give --format json", format)
	}
	return nil
}

// Retracts reports whether a message is a row whose op is -U. The caller should write it together with the message that follows it
// in its partition, since a -U that no +U follows in the same commit is a delete.
func (f *Feed) Retracts(m Message) bool {
	row, ok := objectOf(&m)
	if !ok || f.settings.Format.captures() {
		return false
	}
	for key, value := range row.Members() {
		if name, _ := key.Text(); value.Kind == jsonscan.String && (f.target.Find(string(name)) == target.Op || f.target.IsOp(string(name))) {
			word, _ := value.Text()
			op, _ := parseOp(word)
			return op == change.UpdateBefore
		}
	}
	return false
}
