package table

import (
	"cmp"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/txnlog"
)

// Spec describes a table. Only Schema is required.
type Spec struct {
	// Schema gives the columns. Each takes the narrowest of tarn's types that holds its Arrow type. Every column outside
	// the key is nullable. See [ParseSchema].
	Schema *arrow.Schema
	// ExactTypes keeps Arrow's nested types, times of day and UUIDs, which otherwise become json, string and binary.
	// A field that comes from [ParseSchema] or from a table keeps its type either way.
	ExactTypes bool
	// Key names the columns that identify a row, none of them a float or json. A table without a key keeps
	// every row and takes only inserts.
	Key []string
	// OrderBy names the ordering column of the default group: a change with a lower value than the row's is ignored.
	OrderBy string
	// Groups divide the columns outside the key. Those that no group names are in the group "default".
	Groups []Group
	// Aggregates makes columns of unordered groups fold their changes: "sum", "min", "max", "first" or "last".
	Aggregates map[string]string
	// PartitionBy names the partition columns. For a date or a timestamp it may give a period in UTC instead: "hour(ts)", "day(ts)",
	// "month(ts)" or "year(ts)". If one is outside the key, a row moves when that changes, and only the whole table can be overwritten.
	PartitionBy []string
	// Index is IndexExtensible by default, or IndexNone without a key.
	Index Index
	// Buckets is how many buckets each partition has (IndexBucket, by default 16) or starts with (by default 1).
	Buckets int
	// Settings tune the table. See [Set].
	Settings map[string]string
	// Query makes a plain view: a SELECT that package table/sql runs wherever a statement names it, and that is not checked
	// until then. Schema only describes it. It holds no rows, so any other read or write of it is ErrInvalid.
	Query string
}

// Group is a set of columns that are written, ordered and deleted together, apart from the rest of their row.
type Group struct {
	Name    string
	Columns []string
	OrderBy string // the group's ordering column, if any, which is a member even if Columns omits it
}

// Index is how a table finds the bucket of a key.
type Index string

// The index kinds.
const (
	IndexExtensible Index = "extensible" // a bucket that outgrows the setting bucket-size grows into two
	IndexBucket     Index = "bucket"     // a fixed number of buckets
	IndexNone       Index = "none"       // no key
)

const defaultFixedBuckets = 16

// Validate returns the ErrInvalid that creating a table from the spec would give, or nil.
func (spec Spec) Validate() error {
	_, err := spec.check()
	return err
}

func (spec Spec) check() (checked txnlog.Spec, err error) {
	if checked.Schema, err = spec.schema(); err != nil {
		return checked, err
	}
	if checked.Index, checked.Buckets, err = spec.index(); err != nil {
		return checked, err
	}
	if checked.Query = spec.Query; spec.Query != "" && len(spec.Key) > 0 {
		return checked, fault.Invalidf("a plain view holds no rows, so it has no key")
	}
	if checked.Settings, err = schema.DefaultSettings().With(checked.Schema, spec.Settings); err != nil {
		return checked, err
	}
	return checked, checked.Settings.CheckExpiry(checked.Schema)
}

func (spec Spec) schema() (*schema.Schema, error) {
	if spec.Schema == nil {
		return nil, fault.Invalidf("a table needs a schema")
	}
	d := schema.Definition{Key: spec.Key, Partition: spec.PartitionBy, OrderBy: spec.OrderBy, Aggregates: spec.Aggregates}
	for _, f := range spec.Schema.Fields() {
		c, err := columnOf(f, spec.ExactTypes)
		if err != nil {
			return nil, err
		}
		d.Columns = append(d.Columns, c)
	}
	for _, g := range spec.Groups {
		d.Groups = append(d.Groups, schema.GroupDefinition(g))
	}
	return schema.Define(d)
}

// columnOf returns the name, the type and the checked default of a column for f.
func columnOf(f arrow.Field, exactTypes bool) (c schema.Column, err error) {
	c = schema.Column{Name: f.Name, Default: schema.DefaultOf(f)}
	if c.Type, err = schema.TypeFor(f, exactTypes); err == nil {
		err = text.CheckDefault(&c)
	}
	return c, err
}

func (spec Spec) index() (kind manifest.IndexKind, buckets int, err error) {
	keyed := len(spec.Key) > 0
	switch {
	case !slices.Contains([]Index{"", IndexExtensible, IndexBucket, IndexNone}, spec.Index):
		return 0, 0, fault.Invalidf("unknown index %q; use extensible, bucket or none", spec.Index)
	case spec.Buckets < 0 || spec.Buckets > limit.Buckets:
		return 0, 0, fault.Invalidf("%d buckets are out of range; use 1 to %d", spec.Buckets, limit.Buckets)
	case keyed && spec.Index == IndexNone:
		return 0, 0, fault.Invalidf("index none is for a table without a key; leave out the key or choose another index")
	case !keyed && spec.Index != "" && spec.Index != IndexNone:
		return 0, 0, fault.Invalidf("index %s needs a key", spec.Index)
	case !keyed && spec.Buckets > 1:
		return 0, 0, fault.Invalidf("buckets divide a table by its key, and this table has none")
	case !keyed:
		return manifest.NoIndex, 1, nil
	case spec.Index != IndexBucket:
		return manifest.ExtensibleIndex, max(spec.Buckets, 1), nil
	}
	return manifest.FixedIndex, cmp.Or(spec.Buckets, defaultFixedBuckets), nil
}

func specOf(head *manifest.Table) Spec {
	s := head.Schema()
	spec := Spec{
		Schema: s.Declared(), Key: s.Names(s.Key), PartitionBy: s.PartitionNames(), Aggregates: map[string]string{},
		Index: Index(head.Index.String()), Buckets: head.Buckets, Settings: head.Settings.Text(s), Query: head.Query,
	}
	for i, g := range s.Groups {
		group := Group{Name: g.Name, Columns: s.Names(s.Members(1 << i))}
		if g.Order != 0 {
			group.OrderBy = s.ByID(g.Order).Name
		}
		if i == 0 {
			spec.OrderBy = group.OrderBy
		} else {
			spec.Groups = append(spec.Groups, group)
		}
	}
	for _, c := range s.Columns {
		if c.Aggregate != schema.Overwrite && !c.Hidden {
			spec.Aggregates[c.Name] = c.Aggregate.String()
		}
	}
	return spec
}

// ParseSchema reads names and types, such as `id int64, "unit price" decimal(9,2)`. The types are bool, int32,
// int64, float32, float64, decimal(p,s), string, binary, date, timestamp, timestamptz, time, uuid and json.
// A type may be followed by a default, as in `level int32 default 7` or `state string default 'new'`.
func ParseSchema(declarations string) (*arrow.Schema, error) {
	columns, err := schema.ParseColumns(declarations)
	if err != nil {
		return nil, err
	}
	fields := make([]arrow.Field, len(columns))
	for i, c := range columns {
		if err := text.CheckDefault(&c); err != nil {
			return nil, err
		}
		fields[i] = c.Default.On(c.Type.Field(c.Name))
	}
	return arrow.NewSchema(fields, nil), nil
}

// WithDefault returns f with a default, for a [Spec], [AddColumn] or a batch that evolves a table. The value is text, as in a
// file of CSV. The column has it wherever no change has carried the column since its group last became live.
func WithDefault(f arrow.Field, value string) arrow.Field {
	return schema.Default{Set: true, Text: value}.On(f)
}

// DefaultOf returns the text of f's default, and whether it has one. The fields of [Table.Schema] and [Table.Spec] have their
// columns' defaults.
func DefaultOf(f arrow.Field) (value string, ok bool) {
	c, err := columnOf(f, false)
	if err != nil || !c.Default.Set {
		return c.Default.Text, c.Default.Set
	}
	v := text.DefaultValue(c.Default, c.Type)
	defer v.Free()
	return string(text.Append(nil, v, 0)), true
}

// TypeName returns the name, as ParseSchema reads it, of the type of a column for f, or "" if no type holds f.
func TypeName(f arrow.Field) string {
	t, err := schema.TypeOf(f)
	if err != nil {
		return ""
	}
	return t.String()
}

// ParseSize reads a number of bytes as settings give it, such as "256MiB" or "1.5GB".
func ParseSize(text string) (int64, error) { return schema.ParseSize(text) }

// ParseDuration reads a duration as settings give it, such as "90s", "1h30m" or "7d".
func ParseDuration(text string) (time.Duration, error) { return schema.ParseDuration(text) }
