// Package view keeps materialized views: GROUP BY queries over one table, with count, sum, avg, min and max.
//
// A view is a table that only tarn writes, whose key is the columns that it groups by. Read it as any other
// table, and remove it with [table.Lake.Drop]. At each of its commits it equals its query at one commit of its
// source. Background maintenance refreshes it in any program that opens the lake, whether or not that imports
// this package, and [Refresh] does so at once.
package view
