// Package typed stores, gets and ranges over Go structs in a table, so that the caller needs no Arrow.
//
// Each exported field is a column, named in snake case unless its tag gives a name. The fields of an embedded
// struct count as the outer struct's own.
//
//	type Video struct {
//		ID      int64     `tarn:"id,key"`
//		Title   *string   // nil is NULL
//		Price   string    `tarn:",decimal(9,2)"`
//		Views   int64     `tarn:",group=stats"`
//		Counted time.Time `tarn:",group=stats,order"`
//		Cache   []byte    `tarn:"-"`
//	}
//
// After the name, a tag takes key, partition, partition=day (or hour, month or year), order, group=NAME, an aggregate (sum, min, max,
// first or last), a column type (such as date, uuid, json or decimal(9,2)) and default=VALUE, in single quotes if it has a comma.
//
// A slice, an array, a map or a struct goes with a list, a map or a struct column, or with json, which is what it
// gets in a new table unless its tag or [Options.ExactTypes] says otherwise. Within a struct column, a field is named
// by its tarn tag, or else by its json tag, or else in snake case. A nested value is written whole, so the fields that
// the Go struct lacks become NULL.
//
// A zero value is a value. Only a nil pointer, a sql.Null that is not valid, and what JSON writes as null are
// NULL. NULL read into any other field leaves its zero value. A stored value that its field cannot hold
// is an error.
package typed
