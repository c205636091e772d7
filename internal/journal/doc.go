// Package journal is what a timeline and a remote say to each other: changes to the timeline's records, which are opaque
// here, and how far a remote has come.
//
// A change says what a key now is, whatever it was. So a copy of the records that was read while they changed becomes
// exact once all changes since its start are applied to it.
package journal
