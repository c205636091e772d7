// Package simulation has only tests: they break a lake on purpose, and check the promises of docs/guarantees.md.
//
// A script takes one lake through every kind of operation. Each step is then repeated with the power cut, an I/O
// failed, the context cancelled and the disk filled at each of its operations, and with each fsync taken out. What
// a reader finds must be what it found before the step or after it. Random runs do the same against package model.
//
// Every failure prints the command that replays it. The flag -long tries more.
package simulation
