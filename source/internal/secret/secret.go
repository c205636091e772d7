// Package secret reads the URLs and files that hold passwords and keys. Its errors show neither.
package secret

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/tarnlake/tarn/source/internal/failure"
)

// ParseURL parses a URL that may have a password. It fails unless that can end in only one place, so that no part of it
// can be taken for the host or the path, which are shown.
func ParseURL(text string) (_ *url.URL, ok bool) {
	_, rest, _ := strings.Cut(text, "://")
	credentials, _, found := strings.Cut(rest, "@")
	u, err := url.Parse(text)
	return u, err == nil && strings.Count(rest, "@") <= 1 && (!found || !strings.ContainsAny(credentials, "/?#"))
}

// BadURL is the error for a URL that is not of some form. Neither its text nor what a parser says of it may be shown.
func BadURL(what, form string) error {
	return failure.Invalidf("%s is not of the form %s; percent-encode any @, /, ?, # or %% in its user, password and parameters", what, form)
}

// Trust adds the certificates of a PEM file to a pool.
func Trust(pool *x509.CertPool, file string) error {
	certificates, err := os.ReadFile(file)
	if err == nil && !pool.AppendCertsFromPEM(certificates) {
		return fmt.Errorf("%s has no certificate in PEM", file)
	}
	return err
}

// Identify has a client present the certificate and key of two PEM files.
func Identify(config *tls.Config, certFile, keyFile string) error {
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	config.Certificates = []tls.Certificate{pair}
	return err
}
