//go:build !cgo

package web

import "net/http"

func runSQL(*request) error {
	return statusErrorf(http.StatusNotImplemented, "this server has no SQL, since it was built without cgo")
}
