package iceberg

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"strings"

	"github.com/tarnlake/tarn/internal/fault"
)

func (o CatalogOptions) check() error {
	switch {
	case strings.ContainsFunc(o.Token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return fault.Invalidf("a bearer token may hold only visible ASCII characters, and no space")
	case o.Token == "" && o.Address != "" && !isLoopback(o.Address):
		return fault.Invalidf("other machines can reach %s, so the catalog needs a bearer token there", o.Address)
	}
	return nil
}

// isLoopback takes a host, with or without a port. It looks no name up, since the answer could change.
func isLoopback(address string) bool {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
	}
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.Unmap().IsLoopback() || strings.EqualFold(host, "localhost")
}

// guard passes on only the requests that the options admit.
func (o CatalogOptions) guard(next http.Handler) http.Handler {
	want := sha256.Sum256([]byte(o.Token)) // so that the time of a comparison does not tell the length
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		got := sha256.Sum256([]byte(strings.TrimSpace(token)))
		switch {
		// The Host keeps out a web page whose own name was pointed at this machine.
		case o.Token == "" && (!isLoopback(r.RemoteAddr) || !isLoopback(r.Host)):
			restErrorf(http.StatusForbidden, "ForbiddenException", "without a bearer token this catalog serves only localhost and loopback addresses").send(w)
		case o.Token != "" && (!strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(got[:], want[:]) != 1):
			w.Header().Set("WWW-Authenticate", "Bearer")
			restErrorf(http.StatusUnauthorized, "NotAuthorizedException", "the bearer token is missing or wrong").send(w)
		default:
			next.ServeHTTP(w, r)
		}
	})
}
