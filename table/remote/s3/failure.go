package s3

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/store"
)

// stallLimit is how long a connection may move no byte before its request fails. A slow transfer has no limit.
const stallLimit = 30 * time.Second

// tune keeps enough connections for a scan's parallel reads, and gives each the stallLimit.
func tune(t *http.Transport) {
	t.MaxIdleConns, t.MaxIdleConnsPerHost = 128, 128
	t.IdleConnTimeout = stallLimit / 2
	dial := t.DialContext
	t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return watchedConn{conn}, nil
	}
}

// watchedConn moves its deadline on with each read and write.
type watchedConn struct{ net.Conn }

func (c watchedConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallLimit)) // it fails only if the read does
	return c.Conn.Read(p)
}

func (c watchedConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallLimit)) // as in Read
	return c.Conn.Write(p)
}

// retryer tries a request three times in quick succession. Callers wait out longer faults, and show that they do.
func retryer() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.RateLimiter = ratelimit.None
		o.Backoff = retry.NewExponentialJitterBackoff(100 * time.Millisecond)
	})
}

// status returns the HTTP status of the answer that an error stands for, or 0.
func status(err error) int {
	if answer, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		return answer.HTTPStatusCode()
	}
	return 0
}

// passingCodes are errors that may pass, whatever their status.
var passingCodes = []string{
	"InternalError", "SlowDown", "RequestTimeout", "ConditionalRequestConflict", "OperationAborted",
	"BadDigest", "IncompleteBody", "NoSuchUpload", "ExpiredToken",
}

// classed turns the client's error into the store's.
func (b *bucket) classed(ctx context.Context, name string, err error) error {
	if err == nil {
		return nil
	}
	object := b.URL() + "/" + name
	if ctx.Err() != nil {
		return fmt.Errorf("%s: %w", object, ctx.Err())
	}
	answer, answered := errors.AsType[smithy.APIError](err)
	if !answered {
		if sending, ok := errors.AsType[*smithyhttp.RequestSendError](err); ok {
			err = sending.Err
		}
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		if untrusted || errors.Is(err, http.ErrSchemeMismatch) {
			return fault.Invalidf("%s: %w; check AWS_ENDPOINT_URL and AWS_CA_BUNDLE", object, err)
		}
		// With %w, a connection's timeout would pass for the end of the caller's own context.
		return fault.Errorf(store.ErrUnavailable, "%s: the store does not answer: %v", object, err)
	}
	code := answer.ErrorCode()
	said := fmt.Sprintf("%s: the store says %s (%s)", object, code, answer.ErrorMessage())
	switch status := status(err); {
	case code == "NoSuchKey":
		return store.Missing(b, name)
	case code == "NoSuchBucket":
		return fault.Invalidf("%s: there is no bucket %q; make it first, or check AWS_ENDPOINT_URL", b.URL(), b.name)
	case status == http.StatusPreconditionFailed:
		return store.Taken(b, name)
	case slices.Contains(passingCodes, code), status == http.StatusRequestTimeout, status == http.StatusTooManyRequests,
		status >= http.StatusInternalServerError && status != http.StatusNotImplemented:
		return fault.Errorf(store.ErrUnavailable, "%s", said)
	case status == http.StatusUnauthorized, status == http.StatusForbidden, code == "AccessDenied":
		return fault.Invalidf("%s; check the credentials (AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE), and what they may do in the bucket", said)
	default:
		return fault.Invalidf("%s; check AWS_REGION and AWS_ENDPOINT_URL", said)
	}
}
