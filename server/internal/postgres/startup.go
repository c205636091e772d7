//go:build cgo

package postgres

import (
	"bufio"
	"crypto/tls"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tarnlake/tarn/server/internal/postgres/sqlstate"
)

// What a client may send first, in place of a version.
const (
	cancelRequest = 1234<<16 | 5678
	tlsRequest    = 1234<<16 | 5679
	gssRequest    = 1234<<16 | 5680
)

// largestGreeting is the size of the largest message from a client that has not yet proved who it is.
const largestGreeting = 10_000

// negotiate agrees on TLS and a version, and returns the client's startup message. A request to cancel has none.
func (s *server) negotiate(w *wire) (*pgproto3.StartupMessage, error) {
	w.latest = time.Now().Add(s.Limits.SlowClient) // for all that comes before the session
	for encrypted := false; ; {
		body, err := w.receiveBody(largestGreeting)
		if err != nil {
			return nil, err
		} else if len(body) < 4 {
			return nil, sqlstate.ProtocolViolation.Errorf("the startup message is too short")
		}
		switch code := be.Uint32(body); {
		case code == cancelRequest:
			var request pgproto3.CancelRequest
			if w.decode(&request, body) == nil {
				s.cancel(&request)
			}
			return nil, w.err
		case code == tlsRequest && s.TLS != nil && !encrypted:
			err, encrypted = w.startTLS(s.TLS), true
		case code == tlsRequest, code == gssRequest:
			w.out = append(w.out, 'N')
			err = w.flush()
		case code>>16 != 3:
			err = sqlstate.NotSupported.Errorf("the client speaks version %d of the protocol, and the server version 3", code>>16)
		case s.TLS != nil && !encrypted:
			err = sqlstate.BadAuthorization.Errorf("this server takes only TLS; connect with sslmode=require or verify-full")
		default:
			return w.agreeVersion(body)
		}
		if err != nil {
			return nil, err
		}
	}
}

func (w *wire) startTLS(config *tls.Config) error {
	if w.in.Buffered() > 0 { // anyone on the way could have added it
		return sqlstate.ProtocolViolation.Errorf("data has come before TLS was agreed")
	}
	w.out = append(w.out, 'S')
	config = config.Clone()
	config.NextProtos = []string{"postgresql"}
	err := w.flush()
	w.conn = tls.Server(w.conn, config)
	w.in = bufio.NewReaderSize(w.conn, readBuffer)
	return err
}

// agreeVersion decodes a startup message. A client that asks for more than version 3.2 is told what it gets.
func (w *wire) agreeVersion(body []byte) (*pgproto3.StartupMessage, error) {
	asked, agreed := be.Uint32(body), uint32(pgproto3.ProtocolVersion30)
	if asked >= pgproto3.ProtocolVersion32 {
		agreed = pgproto3.ProtocolVersion32
	}
	be.PutUint32(body, agreed)
	startup := new(pgproto3.StartupMessage)
	if err := w.decode(startup, body); err != nil {
		return nil, err
	}
	unknown := slices.DeleteFunc(slices.Sorted(maps.Keys(startup.Parameters)), func(name string) bool { return !strings.HasPrefix(name, "_pq_.") })
	if asked != agreed || len(unknown) > 0 {
		w.send(&pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: agreed, UnrecognizedOptions: unknown})
	}
	return startup, nil
}
