// Package model checks tarn's main promise: a table's content is the left fold of its changes, and nothing
// else shows in an answer.
//
// It has two halves. The model (layout.go, nested.go, convert.go, fold.go and history.go, and viewQuery for views) states the semantics a
// row at a time, as naively as it can, and shares no code with the engine. The [Driver] makes a random table, applies
// random operations to it through the public API and to the model, and compares every answer. Transactions
// of the lake write that table and a second one, and rename both. Each history is run under every [Partitioning] that
// its table has a column for.
//
// A run is a function of its random source, apart from the timing of background maintenance. A failure prints
// the operations that led to it, and the command that repeats it. For longer runs:
//
//	go test ./table/internal/model -v -run Fold -seed 0 -runs 2000 -timeout 0
//	go test ./table/internal/model -v -run Fold -seed 0 -runs 100 -large -timeout 0
//	go test ./table/internal/model -v -run Fold -seed 0 -runs 200 -hot -timeout 0
//	go test ./table/internal/model -fuzz Operations
package model
