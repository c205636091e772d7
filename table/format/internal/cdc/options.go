package cdc

import "time"

// The makers whose messages can be read.
const (
	Debezium = "debezium"
	Canal    = "canal"
	Maxwell  = "maxwell"
)

// The forms that Debezium writes decimals and bytes in, where a message does not say which.
const (
	DecimalPrecise = "precise"
	DecimalString  = "string"
	BinaryBase64   = "base64"
	BinaryHex      = "hex"
)

// Options says which messages to take, and how to read them. Package format documents those that it passes on.
type Options struct {
	Maker            string
	SourceTable      string // perhaps qualified, perhaps a pattern
	PositionColumn   string
	Zone             *time.Location // of times that have none; nil is UTC
	Unit             time.Duration  // of a timestamp that is a number and has no schema; 0 to guess
	DecimalHandling  string
	BinaryHandling   string
	FullBeforeImages bool
	ApplyTruncate    bool
	IgnoreDDL        bool
	Warn             func(message string) // may be nil

	// Digested says that a stream may compare the rows with those of an earlier reading. Every message then gives
	// its rows, even one that is known to be a replay, and batches have capture.Notes.Stated.
	Digested bool
	// Table is nil if the table is not known. Batches then have no state to store.
	Table *Table
}

// Table is what the table held when decoding began.
type Table struct {
	Empty bool
	// Prepared says that it has prepared epochs, whose rows Positions does not see.
	Prepared bool
	// State is what earlier decoders stored for the position column.
	State map[string][]byte
	// Positions reads the position column: the lowest value of a row, and the highest of a row or a tombstone. Each is
	// text, and empty if there is none.
	Positions func() (lowest, highest []byte, _ error)
}
