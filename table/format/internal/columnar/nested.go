package columnar

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// convertNested returns the values of a nested array in c's type, which is nested too.
func (r Reader) convertNested(a arrow.Array, from schema.Type, c target.Column) (*column.Vector, error) {
	leaveOut := r.leaveOut[c.Name]
	timed := (r.Text.Zone != nil || r.Text.Unit != 0) && slices.ContainsFunc(timeKinds, c.Type.Holds)
	if leaveOut == nil && !timed {
		return cast.Array(a, c.Type, false)
	}
	v, err := cast.Array(a, from, false)
	if err != nil {
		return nil, err
	}
	if timed || from.Kind != c.Type.Kind {
		return r.throughText(v, c)
	}
	return cast.Vector(cast.KnownFields(v, c.Type, leaveOut), c.Type, false)
}

var timeKinds = []schema.Kind{schema.Date, schema.Time, schema.Timestamp, schema.TimestampTZ}
