// Package verify checks all that a lake has stored, and says what each fault affects.
//
// It goes from the bytes up: the timeline's checksums and records, every byte of every file that those name, what
// each block claims about its rows, what views and publications need, and that each view equals its query. It
// changes nothing, and runs beside writers and maintenance.
package verify
