package spec

import (
	"slices"
	"strings"

	"github.com/tarnlake/tarn/internal/schema"
)

// shortDecimal is the highest precision that readers hold in 64 bits.
const shortDecimal = 18

// Misreads reports whether a reader would go wrong on a Parquet file that has the given columns, although the
// specification allows it. Trino 434 tests a filter against the statistics of the file's column of the same name,
// not id, and takes them to be of the table's type. So it fails or loses rows where a name has passed from one
// column to another, and where a widening changed how it holds a value. It also ignores case.
func (s Schema) Misreads(stored []schema.Column) bool {
	ids := map[string]schema.ColumnID{}
	for _, id := range s.Visible() {
		ids[strings.ToLower(s.ByID(id).Name)] = id
	}
	if _, _, ok := clash(stored); ok {
		return true
	}
	return slices.ContainsFunc(stored, func(then schema.Column) bool {
		now := s.ByID(then.ID)
		if now == nil || now.Hidden {
			return false
		}
		heir, taken := ids[strings.ToLower(then.Name)]
		return taken && heir != then.ID ||
			then.Type.Kind == schema.Float32 && now.Type.Kind == schema.Float64 ||
			then.Type.Precision <= shortDecimal && now.Type.Precision > shortDecimal
	})
}

// clash returns two names that a reader who ignores case cannot tell apart, if there are any.
func clash(columns []schema.Column) (a, b string, ok bool) {
	seen := make(map[string]string, len(columns))
	for _, c := range columns {
		lower := strings.ToLower(c.Name)
		if other, ok := seen[lower]; ok {
			return other, c.Name, true
		}
		seen[lower] = c.Name
	}
	return "", "", false
}
