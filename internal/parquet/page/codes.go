package page

import (
	"errors"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// ErrManyValues says that the dictionary of a coded vector has no room for the strings of a page's.
var ErrManyValues = errors.New("the strings are too many for one dictionary")

// UseCodes makes indexed pages of strings decode to their codes in a coded vector's dictionary, until p gets another
// Dictionary.
func (p *Page) UseCodes(into *column.Dictionary) error {
	strings := p.Dictionary
	codes := make([]int32, strings.entries, strings.entries+Padding/4)
	for i := range codes {
		var ok bool
		if codes[i], ok = into.Code(strings.data[strings.offsets[i]:strings.offsets[i+1]]); !ok {
			return ErrManyValues
		}
	}
	p.Type, p.Dictionary = schema.Of(schema.Int32), &Dictionary{entries: len(codes), data: arrow.GetBytes(codes)}
	return nil
}
