// Package page turns a column's values into pages, and pages back into values. Base files, log files and
// exported Parquet all hold the same pages.
//
// A page is the body of a Parquet data page (version 2), kept to a subset of each encoding in which one value
// can be found without decoding the rest. The decoder reads only that subset. It never panics, whatever the
// bytes, and allocates no more than a valid Header states.
package page
