package manifest

// LakeWrite asks for changes to any number of tables, which are made in one step or not at all. Names are given up before
// any is taken, so two tables may swap theirs.
type LakeWrite struct {
	Drops   []Drop       `cbor:"Drops,omitzero"` // in order: a view before its source
	Renames []Rename     `cbor:"Renames,omitzero"`
	Creates []*Table     `cbor:"Creates,omitzero"` // each with an id that was reserved for it
	Writes  []TableWrite `cbor:"Writes,omitzero"`  // at most one for each table
}

// Subject is a table, with the name by which the writer knew it.
type Subject struct {
	ID   TableID `cbor:"ID"`
	Name string  `cbor:"Name"`
}

// Drop removes a table, if it still has its name.
type Drop struct {
	Subject
	ReadAt *int64 `cbor:"ReadAt,omitzero"` // if set, a later commit to the table is a conflict
}

// Rename gives a table another name, if it still has its old one.
type Rename struct {
	Subject
	To string `cbor:"To"`
}

// TableWrite is one table's part of a LakeWrite. The table may have been renamed.
type TableWrite struct {
	Subject
	Write Write `cbor:"Write"`
}

// Unfinished reports whether the writer has to catch up with the table, and ask again.
func (o *Outcome) Unfinished() bool { return o.Stale || len(o.Unchecked) > 0 }
