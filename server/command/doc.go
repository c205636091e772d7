// Package command has what tarn's commands and the routes of HTTP have in common, so that a program with a front end of
// its own can take the same options and give the same answers. A program that only serves a lake does not need it.
//
// [Write] and [Changes] give the flags of those commands, which are parameters in HTTP. Call [Flag.Set] for each that is
// given, and then [Check]. [Describe], [Tables], [Streams] and [Write.Report] return what both print as JSON.
package command
