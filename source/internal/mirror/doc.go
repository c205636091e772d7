// Package mirror keeps a database's tables in a lake. It has all that is not particular to one kind of database, which is
// behind [Source].
//
// One goroutine reads the log, and applies it to a transaction of the lake. Only between the source's transactions does
// it commit that, with the position, and only afterwards is the source told of the position.
//
// Every table is copied from a snapshot of its own, into a transaction of its own, while the log goes on. Changes to the
// table that the snapshot lacks go into that transaction too, behind the copied rows. It commits once the log has passed
// all that the snapshot has, and the table then shows, at the same position as the others. The first copy, a new table
// and a table that is in doubt all go this way. One that the user wants copied anew also follows the log meanwhile.
//
// After any failure, all that was not committed is given up, and the mirror starts again from what the lake has.
package mirror
