package catalog

import (
	"encoding/json"
	"slices"
)

// Table describes one of the source's tables.
type Table struct {
	// ID tells the table from every other. It should outlast a rename, where the database has such a thing.
	ID      string   `json:"id"`
	Schema  string   `json:"schema"`
	Name    string   `json:"name"`
	Columns []Column `json:"columns"`
	// Key has the places in Columns of the key's columns. Without a key, only inserts are mirrored.
	Key []int `json:"key"`
	// Notes are what the user is told of the table as a whole, when it is copied.
	Notes []string `json:"notes,omitempty"`
	// Private is what else the source needs to tell later how the table has changed.
	Private json.RawMessage `json:"private,omitempty"`
}

// Column describes a column of a source's table.
type Column struct {
	// ID is the same before and after an alteration, in which the name may change.
	ID   int    `json:"id"`
	Name string `json:"name"`
	// Type is the tarn type that holds every value, as table.ParseSchema reads it. It is empty if there is none, and the
	// column then lands as its text.
	Type string `json:"type"`
	// SourceType is the type as the source names it.
	SourceType string `json:"source_type"`
	// Default is, for a column that an alteration adds, its value in the rows that exist, as tarn reads it from text.
	Default *string `json:"-"`
}

// FullName returns schema.name.
func (t *Table) FullName() string { return t.Schema + "." + t.Name }

// IsKey reports whether the column at a place is part of the key.
func (t *Table) IsKey(column int) bool { return slices.Contains(t.Key, column) }

// Find returns the place of the column with an id, or -1.
func (t *Table) Find(id int) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return c.ID == id })
}
