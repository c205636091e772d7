// Package maintenance holds the tests of the table service. They use the public API, with a clock that they can
// move and a file system that they can stall or break.
package maintenance
