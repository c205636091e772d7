package scan

import (
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// startCoding makes coded vectors of those in an empty batch that are for stored strings, if the rows are so many
// that a dictionary can pay.
func (s *scanner) startCoding(batch *column.Batch, ids []schema.ColumnID, rows int) {
	for i, v := range batch.Columns {
		if rows > column.MaxEntries && v.Type.Kind == schema.String && s.schema.ByID(ids[i]).Aggregate == schema.Overwrite {
			v.StartCoding()
		}
	}
}

// readCoded is read for an empty coded vector. The rows are put in order last, as the vector may stop being coded at
// any block.
func (s *storedSelection) readCoded(dst *column.Vector, id schema.ColumnID) error {
	for i := range s.parts {
		if err := s.parts[i].read(dst, id, s.options); err != nil {
			return err
		}
	}
	if s.order != nil {
		dst.Reorder(s.order)
	}
	return nil
}
