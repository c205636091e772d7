// Package syntax cuts a script into statements, and parses the outline of those that write.
//
// Queries and expressions stay spans of tokens, for DuckDB to read. Brackets balance within every such span and no
// span has a semicolon, so a span cannot reach out of the text that is put around it.
package syntax
