package cast_test

import (
	"testing"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

// FuzzLossless holds that a value which is converted comes back as it was, unless it was text, which has many spellings.
func FuzzLossless(f *testing.F) {
	columns, err := schema.ParseColumns(`a bool, b int32, c int64, d float32, e float64, f decimal(9,2), g decimal(38,20), h string, i binary, j date,
		k timestamp, l timestamptz, m time, n uuid, o json, p list<float64>, q list<decimal(9,2)>, r map<string,int64>, s struct<a float32>`)
	if err != nil {
		f.Fatal(err)
	}
	for _, seed := range []string{"1", "-0.1", "16777217", "9007199254740993", "1e300", "NaN", "2024-03-01", "2024-03-01 10:00:00.5", "14:05",
		"0190a6f37c1e7abc8def0123456789ab", "[0.1,null]", `{"a":16777217}`, ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, spelled string) {
		for _, from := range columns {
			v := column.New(from.Type)
			if text.Parse(v, []byte(spelled), text.Options{}) != nil || v.IsNull(0) {
				continue
			}
			for _, to := range columns {
				converted, err := cast.Lossless(v, to.Type)
				if err != nil || from.Type.Width() == 0 {
					continue
				}
				back, err := cast.Lossless(converted, from.Type)
				if err != nil || column.Compare(v, 0, back, 0) != 0 {
					t.Errorf("the %s %s becomes the %s %s, which does not convert back: %v", from.Type, text.Append(nil, v, 0), to.Type, text.Append(nil, converted, 0), err)
				}
			}
		}
	})
}
