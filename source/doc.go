// Package source has what the mirrors of all databases share: their options, and their status. The packages below it
// run them.
//
// A mirror keeps a database's tables in a lake. Read at one moment, they equal the source's as they were after one of
// its transactions, except a table that is still being copied. A mirror writes only the group "default", so other
// writers may keep columns of their own in its tables.
package source
