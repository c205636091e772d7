// Package server serves a lake to other programs and machines, over the PostgreSQL protocol and over HTTP.
//
// Every client is one of the lake's users, which [table.Lake.AddUser] adds. A reader changes nothing, and no one does on a
// lake that is read-only. SQL is confined: it reaches no file and no other session. It needs cgo; the rest of HTTP does not.
//
// docs/serving.md describes users, TLS and the limits, and docs/http.md the routes.
package server
