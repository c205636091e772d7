// Package dialect reads the SQL that PostgreSQL's clients send. It parses the commands that belong to a session, such as SET,
// BEGIN, COPY and FETCH. Every other statement stays a list of tokens for package table/sql, in which only PostgreSQL's own
// spellings are changed.
//
// Nothing here decides what a client may do: table/sql parses the text again, and refuses by what it finds.
package dialect
