package table

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/internal/views"
	"github.com/tarnlake/tarn/table/internal/write"
)

// Alteration is one change to a table's columns or settings, for [Table.Alter].
//
// Where it takes a column's name, it also takes the path of a field within a nested column: "who.geo.lat", or
// "items.qty" in a list or a map of structs. A list's own element is "tags.element", and a map's value "counts.value".
type Alteration struct {
	columns        func(*schema.Schema) (*schema.Schema, error) // nil for a setting
	setting, value string
}

// AddColumn adds a column to the named group or, for "", the default one. In the rows that exist it is NULL, or has f's
// default: see [WithDefault].
func AddColumn(f arrow.Field, group string) Alteration {
	return Alteration{columns: func(s *schema.Schema) (*schema.Schema, error) {
		switch c, err := columnOf(f, false); {
		case err != nil:
			return nil, err
		case !s.IsPath(f.Name):
			return s.AddWithDefault(c.Name, c.Type, group, c.Default)
		case group != "":
			return nil, fault.Invalidf("the field %q is in the group of its column; name no group", f.Name)
		case c.Default.Set:
			return nil, fault.Invalidf("the field %q cannot have a default, since a nested value is replaced whole", f.Name)
		default:
			return s.AddField(f.Name, c.Type)
		}
	}}
}

// AddGroup adds a group, for [AddColumn] or a writer that evolves the table to give columns. It is live in none of the rows that
// exist, and a delete that was written before it is not for it. If ordering is not nil, that is added as its ordering column.
func AddGroup(name string, ordering *arrow.Field) Alteration {
	return Alteration{columns: func(s *schema.Schema) (*schema.Schema, error) {
		if ordering == nil {
			return s.AddGroup(name, nil)
		}
		c, err := columnOf(*ordering, false)
		if err != nil {
			return nil, err
		}
		return s.AddGroup(name, &c)
	}}
}

// WidenColumn gives the column of f's name f's type: int64 for int32, float64 for float32, or a decimal of
// higher precision. An aggregate column cannot be widened.
func WidenColumn(f arrow.Field) Alteration {
	return withType(f, func(s *schema.Schema, t schema.Type) (*schema.Schema, error) { return s.Widen(f.Name, t) })
}

// ConvertColumn gives the column of f's name, which is not part of the key, f's type. Every live row, tombstone and prepared
// row must fit that with nothing lost. Otherwise the error, an ErrInvalid, names one value, and nothing changes.
//
// Unless it only widens, it rewrites the table, and is ErrConflict if other commits keep overtaking it. In a transaction it
// sees the rows written so far, and committing is ErrConflict if the table gets any other commit first.
func ConvertColumn(f arrow.Field) Alteration {
	return withType(f, func(s *schema.Schema, t schema.Type) (*schema.Schema, error) { return cast.Column(s, f.Name, t) })
}

func withType(f arrow.Field, change func(*schema.Schema, schema.Type) (*schema.Schema, error)) Alteration {
	return Alteration{columns: func(s *schema.Schema) (*schema.Schema, error) {
		t, err := schema.TypeOf(f)
		switch {
		case err != nil:
			return nil, err
		case schema.DefaultOf(f).Set && !hasDefault(s, f):
			return nil, fault.Invalidf("the default of column %q cannot be changed; give only its type", f.Name)
		}
		return change(s, t)
	}}
}

// hasDefault reports whether f's default is the one that its column has already.
func hasDefault(s *schema.Schema, f arrow.Field) bool {
	c, err := s.ByName(f.Name)
	return err == nil && c.Default == schema.DefaultOf(f)
}

// RenameColumn gives a column another name.
func RenameColumn(from, to string) Alteration {
	return Alteration{columns: func(s *schema.Schema) (*schema.Schema, error) { return s.Rename(from, to) }}
}

// DropColumn removes a column, other than a key, partition or ordering column or one that a view needs.
func DropColumn(name string) Alteration {
	return Alteration{columns: func(s *schema.Schema) (*schema.Schema, error) { return s.Drop(name) }}
}

// Set changes a setting. The settings, with their defaults, are:
//
//	retain         1h      how long a commit stays readable after the next one
//	bucket-size    128MiB  the size past which an extensible bucket grows
//	tombstone-ttl  never   how long a delete's ordering value is remembered
//	cluster-by             columns to sort the files of a table without a key by
//	bloom                  columns to build bloom filters for
//	auto-compact   true    whether maintenance compacts and grows the table
//	auto-publish   false   whether maintenance publishes it as an Iceberg table
//	expire-by              the date or timestamp column that has a row's time
//	expire-after   never   the age at which maintenance deletes a row; see [Table.Expired]
func Set(name, value string) Alteration { return Alteration{setting: name, value: value} }

// Alter applies alterations in order, all or none, and returns the table's commit after them. Changing columns
// is one commit, which rewrites no data unless it converts one; changing only settings takes no commit.
func (t *Table) Alter(ctx context.Context, alterations ...Alteration) (commit int64, err error) {
	change := func(head *manifest.Table) (*schema.Schema, *schema.Settings, error) { return alter(head, alterations) }
	err = t.eng().Change(ctx, func(ctx context.Context) (err error) {
		if stage := t.stage(); stage != nil {
			commit, err = stage.Alter(ctx, change)
			return err
		}
		commit, err = write.Alter(ctx, t.eng(), t.id(), change)
		return err
	})
	return commit, err
}

// alter returns the new settings, and the new schema or nil if that stays.
func alter(head *manifest.Table, alterations []Alteration) (_ *schema.Schema, _ *schema.Settings, err error) {
	if err := head.CheckHoldsRows(); err != nil {
		return nil, nil, err
	}
	s, settings := head.Schema(), head.Settings
	for _, a := range alterations {
		switch {
		case a.columns == nil:
			settings, err = settings.With(s, map[string]string{a.setting: a.value})
		case head.View != nil:
			err = fault.Invalidf("%q is a view, whose columns follow from its query; drop it and create another", head.Name)
		default:
			s, err = a.columns(s)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	settings = settings.Within(s)
	if err := checkExpiry(head, s, settings); err != nil {
		return nil, nil, err
	}
	if s == head.Schema() {
		s = nil
	}
	return s, &settings, nil
}

func checkExpiry(head *manifest.Table, s *schema.Schema, settings schema.Settings) error {
	if head.View != nil && (settings.ExpireBy != 0 || settings.Expires()) {
		return views.ErrExpiry
	}
	return settings.CheckExpiry(s)
}
