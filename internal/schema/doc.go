// Package schema describes a table's columns, key, groups and settings.
//
// A Schema is immutable: a change makes a new one. Columns are known by id, ids are never reused, and a
// column never moves between groups, so any file can be read under any later schema.
package schema
