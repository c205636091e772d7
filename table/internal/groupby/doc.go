// Package groupby evaluates a GROUP BY whose input rows can be taken back as well as added.
// Its only I/O is a temporary file, for the keys that do not fit in memory.
//
// Each key of the GROUP BY has one result row. Its state follows from the input rows that it has now, and never from
// the order in which they came and went. Sums are kept exactly and rounded only when they are shown, so they cannot
// drift. A min or max keeps its few most extreme values; when the last of those is taken back, the key must be given
// all of its input rows again.
package groupby
