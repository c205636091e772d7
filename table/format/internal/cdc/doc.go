// Package cdc turns the JSON messages of Debezium, Canal and Maxwell into changes to one table.
//
// Each dialect reads a message into the same event, and one decoder turns events into rows. A message is
// applied whole or not at all. One is passed over only if it is known to change no row of the table.
package cdc
