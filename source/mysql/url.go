package mysql

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/tarnlake/tarn/source/internal/failure"
	"github.com/tarnlake/tarn/source/internal/secret"
)

// database is a parsed URL.
type database struct {
	hostPort, user, password, name string

	tls        *tls.Config // nil for none
	mayLackTLS bool
}

func (d *database) Address() string { return "mysql://" + d.hostPort + "/" + d.name }

func parse(text string) (*database, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "mysql" || u.Hostname() == "" || u.User.Username() == "" || len(u.Path) < 2 || strings.Contains(u.Path+u.Fragment, "@") {
		return nil, secret.BadURL("the URL", "mysql://USER:PASSWORD@HOST:PORT/DATABASE")
	}
	d := &database{hostPort: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "3306")), user: u.User.Username(), name: u.Path[1:]}
	password, _ := u.User.Password()
	d.password = cmp.Or(password, os.Getenv("MYSQL_PWD"))
	parameters, err := url.ParseQuery(u.RawQuery)
	known := err == nil
	for name := range parameters {
		known = known && slices.Contains([]string{"ssl-mode", "ssl-ca", "ssl-cert", "ssl-key"}, name)
	}
	if !known {
		return nil, failure.Invalidf("the URL takes only the parameters ssl-mode, ssl-ca, ssl-cert and ssl-key")
	}
	if err := d.setTLS(u.Hostname(), parameters); err != nil {
		return nil, failure.Invalidf("the URL's %w", err)
	}
	return d, nil
}

// setTLS gives the parameters the meaning that they have for the mysql client.
func (d *database) setTLS(host string, parameters url.Values) error {
	config, mode := &tls.Config{ServerName: host}, "PREFERRED"
	if file := parameters.Get("ssl-ca"); file != "" {
		config.RootCAs, mode = x509.NewCertPool(), "VERIFY_CA"
		if err := secret.Trust(config.RootCAs, file); err != nil {
			return fmt.Errorf("ssl-ca: %w", err)
		}
	}
	if parameters.Has("ssl-cert") || parameters.Has("ssl-key") {
		if err := secret.Identify(config, parameters.Get("ssl-cert"), parameters.Get("ssl-key")); err != nil {
			return fmt.Errorf("ssl-cert and ssl-key: %w", err)
		}
	}
	switch mode = cmp.Or(strings.ToUpper(parameters.Get("ssl-mode")), mode); mode {
	case "DISABLED":
		return nil
	case "PREFERRED", "REQUIRED":
		config.InsecureSkipVerify, d.mayLackTLS = true, mode == "PREFERRED"
	case "VERIFY_CA":
		config.InsecureSkipVerify = true // the host's name is not verified, and the chain is below
		config.VerifyConnection = func(state tls.ConnectionState) error {
			options := x509.VerifyOptions{Roots: config.RootCAs, Intermediates: x509.NewCertPool()}
			for _, certificate := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(certificate)
			}
			_, err := state.PeerCertificates[0].Verify(options)
			return err
		}
	case "VERIFY_IDENTITY":
	default:
		return fmt.Errorf("ssl-mode must be DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY, not %q", mode)
	}
	d.tls = config
	return nil
}
