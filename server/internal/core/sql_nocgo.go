//go:build !cgo

package core

type sqlEngine struct{}

func (sqlEngine) openSQL() error  { return nil }
func (sqlEngine) closeSQL() error { return nil }
