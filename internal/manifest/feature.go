package manifest

import (
	"slices"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
)

// Feature names something that a table stores and format 1 lacks. A tarn that ignored it would give wrong answers, or
// lose it when it stored the table's state again. So a table records its features, and a tarn that does not know one
// refuses by name.
//
// To add one, name it here and in docs/formats/timeline.md, and put it in the Features of every Write that stores it.
// The lake becomes format 2 with the first such write.
type Feature string

// The features.
const (
	CaptureState Feature = "capture-state" // Table.Captures
	PlainView    Feature = "plain-view"    // Table.Query
	PastNames    Feature = "past-names"    // the names that a table had before it was renamed
	TimeType     Feature = "time-type"     // a column of type time
	UUIDType     Feature = "uuid-type"     // a column of type uuid
	NestedTypes  Feature = "nested-types"  // a column that is a list, a struct or a map
	DecimalSum   Feature = "decimal-sum"   // a sum of decimals
	Defaults     Feature = "defaults"      // a column with a default
	Conversions  Feature = "conversions"   // a column that was converted

	TimePartitions Feature = "time-partitions" // a partition by a transform
	MovingRows     Feature = "moving-rows"     // a partition column outside the key
	TimeGroups     Feature = "time-groups"     // View.ByTime

	Removals Feature = "removals" // rows that were deleted from a table without a key
	Expiry   Feature = "expiry"   // the settings expire-by and expire-after
	Erasure  Feature = "erasure"  // Table.LastErase, and Edit.Forget
)

// knownFeatures are those that this tarn reads and writes.
var knownFeatures = []Feature{
	CaptureState, PastNames, PlainView, TimeType, UUIDType, NestedTypes, DecimalSum, Defaults, Conversions,
	TimePartitions, MovingRows, TimeGroups, Removals, Expiry, Erasure,
}

// FeaturesOf returns the features that storing a schema needs. The timeline adds them to whatever stores one.
func FeaturesOf(s *schema.Schema) []Feature {
	if s == nil {
		return nil
	}
	var features []Feature
	need := func(f Feature, used bool) {
		if used && !slices.Contains(features, f) {
			features = append(features, f)
		}
	}
	need(Conversions, len(s.Conversions) > 0)
	need(MovingRows, s.RowsMove())
	for _, f := range s.PartitionBy() {
		need(TimePartitions, f.Transform != schema.Identity)
	}
	for i := range s.Columns {
		c := &s.Columns[i]
		need(TimeType, c.Type.Holds(schema.Time))
		need(UUIDType, c.Type.Holds(schema.UUID))
		need(NestedTypes, c.Type.IsNested())
		need(DecimalSum, c.SumsDecimals())
		need(Defaults, c.Default.Set)
	}
	return features
}

// FeaturesOfSettings returns the features that storing some settings needs.
func FeaturesOfSettings(s *schema.Settings) []Feature {
	if s == nil || s.ExpireBy == 0 {
		return nil
	}
	return []Feature{Expiry}
}

// FirstFeatures returns the features that creating a table needs.
func (t *Table) FirstFeatures() []Feature {
	features := append(FeaturesOf(t.Schema()), FeaturesOfSettings(&t.Settings)...)
	if t.Query != "" {
		features = append(features, PlainView)
	}
	if t.View != nil && t.View.ByTime {
		features = append(features, TimeGroups)
	}
	return features
}

// checkFeatures refuses a feature of the named table that this tarn does not know.
func checkFeatures(table string, features []Feature) error {
	for _, f := range features {
		if !slices.Contains(knownFeatures, f) {
			return fault.Invalidf("table %q uses the feature %q, which this tarn does not know; use a newer tarn", table, f)
		}
	}
	return nil
}

// Lacks returns those of some features that the table does not use yet.
func (t *Table) Lacks(features []Feature) []Feature {
	var lacking []Feature
	for _, f := range features {
		if !slices.Contains(t.Features, f) && !slices.Contains(lacking, f) {
			lacking = append(lacking, f)
		}
	}
	return lacking
}
