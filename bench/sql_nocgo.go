//go:build !cgo

package main

const noSQL = "SQL needs a build with CGO_ENABLED=1"

func sqlSuite(s *session)      { s.note("skipped: " + noSQL) }
func postgresSuite(s *session) { s.note("skipped: " + noSQL) }
func flightsSuite(s *session)  { s.note("skipped: " + noSQL) }

func (dashboardQuery) run(*session) string { panic(noSQL) }
