package web

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/tarnlake/tarn/server/internal/core"
	"github.com/tarnlake/tarn/table"
)

// handler admits requests, and hands each to its route.
type handler struct {
	*core.Core
	serving  context.Context // ends when the server is stopped
	routes   []*route
	unrouted *core.Meter
	origins  http.CrossOriginProtection
}

func newHandler(serving context.Context, c *core.Core) *handler {
	return &handler{Core: c, serving: serving, routes: newRoutes(c), unrouted: c.Meter("http", "unknown")}
}

// request is one in progress.
type request struct {
	*http.Request
	*handler
	client *client
	route  *route
	args   []string // the segments of the path that the route leaves open
	ctx    context.Context
	reply  reply
}

func (h *handler) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	start := time.Now()
	r := &request{Request: req, handler: h, client: req.Context().Value(clientKey{}).(*client), ctx: req.Context()}
	r.reply = reply{ResponseWriter: w, request: r}
	defer r.reply.free()
	err := r.answer()
	outcome, cutOff := "200", err != nil && r.reply.sent
	switch {
	case cutOff:
		outcome = "cut off"
	case err != nil:
		outcome = strconv.Itoa(r.reply.fail(err))
	}
	if err != nil && statusOf(err) == http.StatusInternalServerError {
		h.Logger.Warn("a request failed", "method", req.Method, "path", req.URL.Path, "error", err)
	}
	meter := h.unrouted
	if r.route != nil {
		meter = r.route.meter
	}
	meter.Observe(start, outcome)
	if cutOff {
		panic(http.ErrAbortHandler) // which closes the connection without the last chunk
	}
}

// answer sends the whole reply, or returns an error.
func (r *request) answer() (err error) {
	defer func() {
		if p := recover(); p != nil {
			r.Logger.Error("a request panicked", "panic", p, "stack", string(debug.Stack()))
			err = fmt.Errorf("the server failed: %v", p)
		}
	}()
	if err := r.admit(); err != nil {
		return err
	}
	if r.route.traits&untimed == 0 {
		defer r.endWithUser()(nil)
		var cancel context.CancelFunc
		r.ctx, cancel = r.Statement(r.ctx)
		defer cancel()
	}
	if err := r.route.serve(r); err != nil {
		return r.explain(err)
	}
	return r.reply.finish()
}

// admit finds the route, and refuses a request that may not have it.
func (r *request) admit() error {
	if r.ContentLength != 0 { // the server reads on in a body that no route does
		r.awaitBody()
	}
	unrouted := r.findRoute(r)
	if r.client.refused != nil {
		r.reply.Header().Set("Connection", "close")
	}
	if unrouted == nil && r.route.traits&public != 0 {
		return nil
	}
	if r.client.refused != nil {
		return r.client.refused
	}
	if err := cmp.Or(r.authenticate(), unrouted); err != nil {
		return err
	}
	switch {
	case r.origins.Check(r.Request) != nil: // a browser sends the password that it remembers on any page's behalf
		return statusErrorf(http.StatusForbidden, "a page of another site may not send this request")
	case r.Method == http.MethodGet && r.ContentLength != 0:
		return invalidf("a GET takes no body")
	case r.route.traits&writes != 0:
		return r.CheckWrite(r.client.account)
	}
	return nil
}

// authenticate hashes a password only for a connection's first request. The later ones that repeat it are known by their header.
func (r *request) authenticate() error {
	c, credentials := r.client, r.Header.Get("Authorization")
	if c.account != nil && subtle.ConstantTimeCompare([]byte(credentials), []byte(c.credentials)) == 1 && r.Current(c.account) {
		return nil
	}
	c.account, c.credentials = nil, credentials
	message := "give a user and a password, by Basic authentication"
	if name, password, ok := r.BasicAuth(); ok {
		c.account, message = r.Authenticate(name, password), "the user or the password is wrong"
	}
	if c.account == nil {
		r.reply.Header().Set("WWW-Authenticate", `Basic realm="tarn", charset="UTF-8"`)
		return statusErrorf(http.StatusUnauthorized, "%s", message)
	}
	return nil
}

// endWithUser makes the request's context end when its user is dropped or changed. The caller cancels it in the end.
func (r *request) endWithUser() context.CancelCauseFunc {
	ctx, cancel := context.WithCancelCause(r.ctx)
	r.ctx = ctx
	if r.route.traits&public != 0 {
		return cancel
	}
	stop := context.AfterFunc(r.client.account.Life, func() { cancel(core.ErrRevoked) })
	return func(cause error) {
		stop()
		cancel(cause)
	}
}

// explain puts the reason why the request's context ended in the place of the bare fact.
func (r *request) explain(err error) error {
	ended, cause := r.ctx.Err(), context.Cause(r.ctx)
	if ended == nil || !errors.Is(err, ended) || errors.Is(err, table.ErrUncertain) {
		return err
	}
	return core.Errorf(cause, "%s", strings.Replace(err.Error(), ended.Error(), cause.Error(), 1))
}

// table returns the one that the path names. That is too quick to be worth the cost of watching the request's context.
func (r *request) table() (*table.Table, error) { return r.Lake.Table(context.Background(), r.args[0]) }
