//go:build cgo

package duck

import (
	"unsafe"

	api "github.com/duckdb/duckdb-go-bindings"

	"github.com/tarnlake/tarn/internal/column"
)

// dictionary hands DuckDB a coded vector as its distinct strings and a code for each row. DuckDB then hashes, compares
// and evaluates each string once a vector and not once a row, as it does for Parquet.
type dictionary struct {
	codes []int32
	// DuckDB takes a dictionary's size from the vector that holds its entries, and only a chunk can set that.
	chunk   api.DataChunk
	entries api.Vector
}

// dictionaryOf copies the entries of a vector for DuckDB, if it is coded. The caller must release the result.
func dictionaryOf(v *column.Vector) dictionary {
	if v.Dictionary == nil {
		return dictionary{}
	}
	entries := v.Dictionary.Entries
	t := logicalType(entries.Type)
	defer api.DestroyLogicalType(&t)
	chunk := api.CreateDataChunk([]api.LogicalType{t})
	d := dictionary{v.Codes(), chunk, api.DataChunkGetVector(chunk, 0)}
	if v.Nulls() == 0 { // DuckDB hashes and compares faster if no entry is NULL
		entries = &column.Vector{Type: entries.Type, Len: entries.Len, Data: entries.Data, Offsets: entries.Offsets}
	}
	fillVector(d.entries, entries.Type, entries, 0, entries.Len)
	api.DataChunkSetSize(chunk, api.IdxT(entries.Len))
	return d
}

// fill does what fillVector does, as a dictionary vector.
func (d *dictionary) fill(dst api.Vector, from, n int) {
	selection := api.CreateSelectionVector(api.IdxT(n))
	defer api.DestroySelectionVector(&selection)
	copy(unsafe.Slice((*int32)(unsafe.Pointer(api.SelectionVectorGetDataPtr(selection))), n), d.codes[from:])
	api.VectorReferenceVector(dst, d.entries)
	api.SliceVector(dst, selection, api.IdxT(n))
}

func (d *dictionary) release() { api.DestroyDataChunk(&d.chunk) }
