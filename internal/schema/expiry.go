package schema

import (
	"time"

	"github.com/tarnlake/tarn/internal/fault"
)

// Expires reports whether maintenance deletes the table's old rows.
func (t Settings) Expires() bool { return t.ExpireAfter > 0 }

// CheckExpiry refuses settings by which the rows of s could not expire. It is for the end of a change, since the two
// settings and the column may be given in any order.
func (t Settings) CheckExpiry(s *Schema) error {
	if t.ExpireBy == 0 {
		if t.Expires() {
			return fault.Invalidf("setting expire-after needs expire-by, the column that has a row's time; set both, or set expire-after=never")
		}
		return nil
	}
	c := s.ByID(t.ExpireBy)
	if c == nil {
		return fault.Invalidf("the column that expire-by names cannot be dropped; first set expire-by to another, or to nothing")
	}
	if !c.Type.IsTime() {
		return fault.Invalidf("setting expire-by: column %q as %s is no point in time; it must be a date, timestamp or timestamptz", c.Name, c.Type)
	}
	return nil
}

func (s *Schema) parseExpireBy(text string) (ColumnID, error) {
	names, err := ParseNames(text)
	if len(names) == 0 {
		return 0, err
	}
	if len(names) > 1 {
		return 0, fault.Invalidf("rows expire by one column, and %q names %d", text, len(names))
	}
	c, err := s.ByName(names[0])
	if err != nil {
		return 0, err
	}
	return c.ID, nil
}

func parseExpireAfter(text string) (time.Duration, error) {
	if text == never || text == "" {
		return 0, nil
	}
	after, err := ParseDuration(text)
	if err == nil && after == 0 {
		err = fault.Invalidf("%q would delete every row whose time has passed; write %s to keep rows, or a duration such as 30d", text, never)
	}
	return after, err
}
