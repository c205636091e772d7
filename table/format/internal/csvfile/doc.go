// Package csvfile reads CSV: it finds the delimiter and the header, and splits records into cells.
//
// A quote is special only at the start of a cell, and a record ends at an LF, a CR or both.
package csvfile
