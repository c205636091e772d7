// Package cdc turns the JSON messages of Debezium, Canal and Maxwell into changes to one table.
//
// Each maker's dialect reads a message into the same event, and one decoder turns events into rows. A message is
// applied whole or not at all. One is passed over only if it is known to change no row of the table.
//
// Messages that come in the source's order, with any tail of them delivered again, leave the table equal to the
// source. order.go says what that asks of their positions.
package cdc
