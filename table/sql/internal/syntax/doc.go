// Package syntax cuts a script into statements, and parses the outline of those that write.
//
// Queries and expressions stay runs of tokens, for DuckDB to read. Brackets balance within every such run and no
// run holds a semicolon, so a run cannot reach out of the text that is put around it.
package syntax
