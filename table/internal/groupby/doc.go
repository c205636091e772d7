// Package groupby evaluates a GROUP BY whose rows can be taken back as well as added. It does no I/O.
//
// A group's state follows from the rows that it has now, and never from the way it came by them. Sums are
// kept exactly and rounded only when they are shown, so they cannot drift. A min or max keeps its few most
// extreme values; when the last of those is taken back, the group must be given all of its rows again.
package groupby
