//go:build !cgo

package main

func sqlSuite(s *session) { s.note("skipped: SQL needs a build with CGO_ENABLED=1") }
