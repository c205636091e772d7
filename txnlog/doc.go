// Package txnlog is a lake's timeline: its catalog, and each table's commits, streams, readers and files. It
// knows nothing of rows. Programs use package table instead.
//
// The first process to open a lake owns the timeline and serves it to the others; when it goes, another takes
// over. A Log behaves the same in either role.
//
// What a Log shows is durable, and what it acknowledges is visible to every later call in any process. A file
// is safe from cleaning while a Reservation or a Pin covers it, or a table's retained state names it.
package txnlog
