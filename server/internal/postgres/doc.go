// Package postgres serves a lake in PostgreSQL's protocol, version 3. It needs cgo.
//
// A session is one goroutine. It carries out SET, BEGIN, COPY, FETCH and their like itself, and hands every other statement to
// table/sql, which alone decides what that may read and write. A query by key is first offered to a lookup.
//
// Both of the protocol's ways to run a statement end in a portal, which holds one batch of rows at most. The session owns its
// transaction, so a query that fails within a savepoint does not lose the snapshot.
package postgres
