package output

import (
	"errors"
	"strings"
	"testing"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

func TestASpreadsheetIsGivenNothingToRunOrChange(t *testing.T) {
	for _, value := range []string{"=A1", "+1", "-x", "@SUM(A1)", " =A1", "\t=A1", "'a", "1E5", "3/4", "SEPT2", "true", "10:30"} {
		v := column.New(schema.Of(schema.String))
		v.AppendBytes([]byte(value))
		var out strings.Builder
		w := NewSpreadsheet(&out, []Column{{Name: "v", Type: v.Type}})
		err := errors.Join(w.Write(&column.Batch{Rows: 1, Columns: []*column.Vector{v}}), w.Close())
		if got := strings.Trim(strings.TrimPrefix(out.String(), "\ufeffv\r\n"), "\"\r\n"); err != nil || got != "'"+value {
			t.Errorf("%q is written as %q, %v", value, got, err)
		}
	}
}
