package web

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tarnlake/tarn/server/internal/core"
)

// route is one method of one path.
type route struct {
	method string
	path   string // a * is any one segment, and a last … any number of them
	name   string // in metrics
	traits traits
	serve  func(*request) error

	segments []string
	meter    *core.Meter
}

type traits uint8

const (
	writes  traits = 1 << iota // it is refused to a reader, before its body is read
	public                     // it needs no user
	untimed                    // it is too short to need the limit on a statement's time, or keeps that itself
)

func newRoutes(c *core.Core) []*route {
	routes := []*route{
		{method: "GET", path: "/v1/tables/*/rows/…", name: "get", traits: untimed, serve: getRow},
		{method: "POST", path: "/v1/tables/*/rows", name: "write", traits: writes, serve: writeRows},
		{method: "POST", path: "/v1/tables/*/lookup", name: "lookup", serve: lookUp},
		{method: "GET", path: "/v1/tables/*/changes", name: "changes", traits: untimed, serve: readChanges},
		{method: "POST", path: "/v1/sql", name: "sql", serve: runSQL},
		{method: "GET", path: "/v1/tables", name: "tables", serve: listTables},
		{method: "GET", path: "/v1/tables/*", name: "describe", serve: describeTable},
		{method: "GET", path: "/v1/tables/*/streams", name: "streams", serve: listStreams},
		{method: "POST", path: "/v1/tables/*/streams/*/commit", name: "commit", traits: writes, serve: commitEpoch},
		{method: "POST", path: "/v1/tables/*/streams/*/abort", name: "abort", traits: writes, serve: abortEpoch},
		{method: "POST", path: "/v1/tables/*/consumers/*/ack", name: "ack", traits: writes, serve: acknowledge},
		{method: "GET", path: "/healthz", name: "healthz", traits: public, serve: checkHealth},
		{method: "HEAD", path: "/healthz", name: "healthz", traits: public, serve: checkHealth},
	}
	for _, r := range routes {
		r.segments, r.meter = strings.Split(r.path, "/"), c.Meter("http", r.name)
	}
	return routes
}

// splitPath returns the decoded segments of a path. It cleans nothing, unlike http.ServeMux, since "", "." and ".." are keys
// like any other.
func splitPath(u *url.URL) (segments []string, err error) {
	if u.RawPath == "" {
		return strings.Split(u.Path, "/"), nil
	}
	segments = strings.Split(u.RawPath, "/")
	for i := range segments {
		if segments[i], err = url.PathUnescape(segments[i]); err != nil {
			return nil, invalidf("the path: %w", err)
		}
	}
	return segments, nil
}

// match returns the segments of a path that stand for the route's * and ….
func (r *route) match(segments []string) (args []string, ok bool) {
	last := len(r.segments) - 1
	if len(segments) <= last || len(segments) > last+1 && r.segments[last] != "…" {
		return nil, false
	}
	for i, want := range r.segments {
		if want != "*" && want != "…" && want != segments[i] {
			return nil, false
		}
	}
	args = make([]string, 0, len(segments))
	for i, segment := range segments {
		if want := r.segments[min(i, last)]; want == "*" || want == "…" {
			args = append(args, segment)
		}
	}
	return args, true
}

// findRoute sets a request's route and arguments.
func (h *handler) findRoute(r *request) error {
	segments, err := splitPath(r.URL)
	if err != nil {
		return err
	}
	var allowed []string
	for _, route := range h.routes {
		switch args, ok := route.match(segments); {
		case ok && route.method == r.Method:
			r.route, r.args = route, args
			return nil
		case ok:
			allowed = append(allowed, route.method)
		}
	}
	if allowed == nil {
		return statusErrorf(http.StatusNotFound, "there is no route %.200q; there are /v1/tables, /v1/sql and /healthz, and below "+
			"/v1/tables/TABLE: rows, rows/KEY, lookup, changes and streams", r.URL.Path)
	}
	r.reply.Header()["Allow"] = slices.Clip(allowed)
	return statusErrorf(http.StatusMethodNotAllowed, "this route takes %s, and not %.20s", allowed[0], r.Method)
}
