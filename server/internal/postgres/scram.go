//go:build cgo

package postgres

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"regexp"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tarnlake/tarn/server/internal/core"
	"github.com/tarnlake/tarn/server/internal/postgres/sqlstate"
)

const mechanism = "SCRAM-SHA-256"

// The client's two messages, as RFC 5802 has them. The first gives a header, which asks for no channel binding, the rest, and
// its nonce; the user's name there is ignored. The last gives all but the proof, that header, the nonce and the proof.
var (
	clientFirst = regexp.MustCompile(`^([ny],,)(n=[^,]*,r=([^,]+)(?:,.*)?)$`)
	clientFinal = regexp.MustCompile(`^(c=([^,]*),r=([^,]+)(?:,.*)?),p=([^,]+)$`)

	errBadSCRAM = sqlstate.ProtocolViolation.Errorf("the client does not follow %s, which is the only way to log in", mechanism)
)

// authenticate has the client prove that it knows a user's password. A name that no user has fails as a wrong password does.
func (s *server) authenticate(w *wire, user string) (*core.Account, error) {
	account, encode := s.Account(user), base64.StdEncoding.EncodeToString
	verifier := account.Verifier

	var initial pgproto3.SASLInitialResponse
	if err := w.challenge(&pgproto3.AuthenticationSASL{AuthMechanisms: []string{mechanism}}, &initial); err != nil {
		return nil, err
	}
	first := clientFirst.FindStringSubmatch(string(initial.Data))
	if first == nil || initial.AuthMechanism != mechanism {
		return nil, errBadSCRAM
	}
	nonce := first[3] + rand.Text()
	serverFirst := fmt.Sprintf("r=%s,s=%s,i=%d", nonce, encode(verifier.Salt[:]), verifier.Iterations)

	var response pgproto3.SASLResponse
	if err := w.challenge(&pgproto3.AuthenticationSASLContinue{Data: []byte(serverFirst)}, &response); err != nil {
		return nil, err
	}
	final := clientFinal.FindStringSubmatch(string(response.Data))
	if final == nil || final[2] != encode([]byte(first[1])) || final[3] != nonce {
		return nil, errBadSCRAM
	}
	clientKey, err := base64.StdEncoding.DecodeString(final[4])
	if err != nil || len(clientKey) != sha256.Size {
		return nil, errBadSCRAM
	}
	sign := func(key [sha256.Size]byte) []byte {
		mac := hmac.New(sha256.New, key[:])
		mac.Write([]byte(first[2] + "," + serverFirst + "," + final[1]))
		return mac.Sum(nil)
	}
	subtle.XORBytes(clientKey, clientKey, sign(verifier.StoredKey))
	if stored := sha256.Sum256(clientKey); !hmac.Equal(stored[:], verifier.StoredKey[:]) || !account.Known {
		return nil, sqlstate.BadPassword.Errorf("password authentication failed for user %q", user)
	}
	w.send(&pgproto3.AuthenticationSASLFinal{Data: []byte("v=" + encode(sign(verifier.ServerKey)))})
	w.send(&pgproto3.AuthenticationOk{})
	w.latest = time.Time{}
	return account, nil
}

// challenge sends one step of authentication, and reads the client's answer.
func (w *wire) challenge(step pgproto3.BackendMessage, answer pgproto3.FrontendMessage) error {
	w.send(step)
	if err := w.flush(); err != nil {
		return err
	}
	kind, body, err := w.receive(w.forSlowClient(), largestGreeting)
	if err != nil {
		return err
	} else if kind != 'p' {
		return errBadSCRAM
	}
	return w.decode(answer, body)
}
