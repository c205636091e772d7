package web

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/tarnlake/tarn/server/internal/core"
)

// A body is read whole before any work starts. So one that is cut off or too large does nothing, and a slow client holds
// nothing of the lake.
const (
	mostTextBytes = 16 << 20 // of SQL or keys, which stay in memory
	mostHeldBytes = 1 << 20  // of rows; more go to a temporary file
)

// awaitBody gives the client its time for the next part of the body.
func (r *request) awaitBody() {
	// It fails only on a connection that is closed, as the next read then does.
	_ = http.NewResponseController(r.reply.ResponseWriter).SetReadDeadline(time.Now().Add(r.Limits.SlowClient))
}

// body reads a request's within the limits.
type body struct {
	*request
	most, read int64
}

func (b *body) Read(p []byte) (int, error) {
	if b.ContentLength > b.most {
		return 0, b.errTooLarge()
	}
	n, err := b.Body.Read(p)
	progressed := (b.read+int64(n))/core.ProgressBytes > b.read/core.ProgressBytes
	b.read += int64(n)
	switch {
	case b.read > b.most:
		return n, b.errTooLarge()
	case errors.Is(err, os.ErrDeadlineExceeded):
		return n, statusErrorf(http.StatusRequestTimeout, "the body came too slowly: the server waits %v for each 64KiB (--slow-client-timeout)", b.Limits.SlowClient)
	case errors.Is(err, io.EOF):
		return n, err
	case err != nil:
		return n, invalidf("the body is cut off after %d bytes: %v", b.read, err) // not wrapped, so that no reader takes it for an end
	case progressed:
		b.awaitBody()
	}
	return n, b.ctx.Err()
}

func (b *body) errTooLarge() error {
	b.reply.Header().Set("Connection", "close")
	limit := "--max-body"
	if b.most < b.Limits.Body {
		limit = "the most for this route"
	}
	return statusErrorf(http.StatusRequestEntityTooLarge, "the body has more than %d bytes (%s); send less at once", b.most, limit)
}

// readText returns a body of SQL or keys.
func (r *request) readText() ([]byte, error) {
	return io.ReadAll(&body{request: r, most: min(r.Limits.Body, mostTextBytes)})
}

// withRows calls use with a body of rows.
func (r *request) withRows(use func(io.Reader) error) error {
	from := &body{request: r, most: r.Limits.Body}
	head, err := io.ReadAll(io.LimitReader(from, mostHeldBytes))
	if err != nil {
		return err
	}
	if len(head) < mostHeldBytes {
		return use(bytes.NewReader(head))
	}
	file, err := os.CreateTemp("", "tarn-body-")
	if err != nil {
		return fmt.Errorf("cannot keep the body: %w", err)
	}
	defer file.Close()
	if err := os.Remove(file.Name()); err != nil { // so that it goes even if the process is killed
		return err
	}
	if _, err := io.Copy(file, io.MultiReader(bytes.NewReader(head), from)); err != nil {
		return err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return use(file)
}
