// Package views creates materialized views and keeps them equal to their query.
//
// A view's rows, the state behind them and its position in its source change in one commit, which the timeline
// takes only from the position that it was computed from. So each change to the source counts exactly once,
// whoever refreshes and whoever crashes. The view's consumer keeps the changes that it has yet to read.
package views
