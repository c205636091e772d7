package kafka

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/tarnlake/tarn/source/internal/failure"
	"github.com/tarnlake/tarn/source/internal/secret"
	"github.com/tarnlake/tarn/source/kafka/internal/registry"
)

// address is a parsed URL.
type address struct {
	brokers []string
	topic   string
	user    *url.Userinfo
}

// String shows no user and no password.
func (a address) String() string { return "kafka://" + strings.Join(a.brokers, ",") + "/" + a.topic }

// urlParts cuts a list of brokers out of a URL, since package url takes only one host.
var urlParts = regexp.MustCompile(`^(kafka://(?:[^@]*@)?)([^@/]+)(/[A-Za-z0-9._-]{1,249})$`)

func parse(text string) (a address, _ error) {
	bad := secret.BadURL("the URL", "kafka://USER:PASSWORD@HOST:PORT/TOPIC")
	parts := urlParts.FindStringSubmatch(text)
	if parts == nil {
		return a, bad
	}
	for broker := range strings.SplitSeq(parts[2], ",") {
		u, ok := secret.ParseURL(parts[1] + broker + parts[3])
		if !ok || u.Hostname() == "" || u.Path != parts[3] {
			return a, bad
		}
		a.brokers, a.topic, a.user = append(a.brokers, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "9092"))), u.Path[1:], u.User
	}
	return a, nil
}

// password returns the one in a URL, or else in a file, or else in a variable.
func password(user *url.Userinfo, file, variable string) (string, error) {
	if inURL, ok := user.Password(); ok || file == "" {
		return cmp.Or(inURL, os.Getenv(variable)), nil
	}
	text, err := os.ReadFile(file)
	return strings.TrimRight(string(text), "\r\n"), err
}

func (o *Options) mechanism(user *url.Userinfo) (sasl.Mechanism, error) {
	name := user.Username()
	pass, err := password(user, o.PasswordFile, "KAFKA_PASSWORD")
	switch {
	case err != nil:
		return nil, failure.Invalidf("--sasl-password-file: %w", err)
	case name == "":
		return nil, failure.Invalidf("SASL needs a user, as in kafka://USER@HOST:PORT/TOPIC")
	case pass == "":
		return nil, failure.Invalidf("SASL needs a password; put it in the URL, in --sasl-password-file or in KAFKA_PASSWORD")
	case o.SASL == "plain":
		return plain.Auth{User: name, Pass: pass}.AsMechanism(), nil
	case o.SASL == "scram-sha-256":
		return scram.Auth{User: name, Pass: pass}.AsSha256Mechanism(), nil
	case o.SASL == "scram-sha-512":
		return scram.Auth{User: name, Pass: pass}.AsSha512Mechanism(), nil
	}
	return nil, failure.Invalidf("say how the user signs in, with --sasl plain, scram-sha-256 or scram-sha-512")
}

// tlsConfig trusts the system's authorities if there is no CAFile, and otherwise those of the file and of the pool.
func (o *Options) tlsConfig(pool *x509.CertPool) (*tls.Config, error) {
	config := new(tls.Config)
	if o.CAFile != "" {
		config.RootCAs = pool
		if err := secret.Trust(pool, o.CAFile); err != nil {
			return nil, failure.Invalidf("--tls-ca: %w", err)
		}
	}
	if o.CertFile != "" || o.KeyFile != "" {
		if err := secret.Identify(config, o.CertFile, o.KeyFile); err != nil {
			return nil, failure.Invalidf("--tls-cert and --tls-key: %w", err)
		}
	}
	return config, nil
}

// newClient returns a client that consumes no partition yet.
func (o *Options) newClient(a address) (*kgo.Client, error) {
	options := []kgo.Opt{
		kgo.SeedBrokers(a.brokers...), kgo.ClientID("tarn"), kgo.DisableClientMetrics(),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.ConsumeResetOffset(kgo.NoResetOffset()), kgo.KeepControlRecords(),
		kgo.WithHooks(new(fetchSizer)), kgo.MaxConcurrentFetches(4),
		// A new partition joins the next fetch, and an outage is ours to report and wait out.
		kgo.FetchMaxWait(500 * time.Millisecond), kgo.MetadataMinAge(250 * time.Millisecond), kgo.RequestRetries(1),
	}
	if o.TLS || o.CAFile != "" || o.CertFile != "" || o.KeyFile != "" {
		config, err := o.tlsConfig(x509.NewCertPool())
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.DialTLSConfig(config))
	}
	if o.SASL != "" || o.PasswordFile != "" || a.user != nil {
		mechanism, err := o.mechanism(a.user)
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.SASL(mechanism))
	}
	return kgo.NewClient(options...)
}

// newRegistry returns a client of the registry, and the transport that the caller must close the connections of.
func (o *Options) newRegistry() (*registry.Registry, *http.Transport, error) {
	u, ok := secret.ParseURL(o.Registry)
	if !ok || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.RawQuery != "" || u.Fragment != "" {
		return nil, nil, secret.BadURL("--registry", "https://USER:PASSWORD@HOST:PORT")
	}
	system, _ := x509.SystemCertPool() // a system may have none
	config, err := o.tlsConfig(cmp.Or(system, x509.NewCertPool()))
	if err != nil {
		return nil, nil, err
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, IdleConnTimeout: time.Minute}
	options := []sr.ClientOpt{sr.UserAgent("tarn"), sr.HTTPClient(&http.Client{Transport: transport, Timeout: 15 * time.Second})}
	if u.User != nil {
		pass, err := password(u.User, o.RegistryPasswordFile, "SCHEMA_REGISTRY_PASSWORD")
		if err != nil {
			return nil, nil, failure.Invalidf("--registry-password-file: %w", err)
		}
		options, u.User = append(options, sr.BasicAuth(u.User.Username(), pass)), nil
	} else if o.RegistryPasswordFile != "" {
		return nil, nil, failure.Invalidf("--registry-password-file needs a user, as in --registry https://USER@HOST:PORT")
	}
	o.Registry = strings.TrimSuffix(u.String(), "/") // it may now be shown
	client, err := sr.NewClient(append(options, sr.URLs(o.Registry))...)
	return registry.New(client, o.Input.IgnoreUnknown), transport, err
}

// passing reports whether a request to a broker or a registry may succeed if it is sent again as it is.
func passing(err error) bool {
	if answer, ok := errors.AsType[*kerr.Error](err); ok {
		return answer.Retriable
	}
	if answer, ok := errors.AsType[*registry.Error](err); ok && answer.Status != 0 {
		return answer.Status >= 500 || slices.Contains([]int{http.StatusRequestTimeout, http.StatusTooManyRequests}, answer.Status)
	}
	return tlsAdvice(err) == ""
}

// tlsAdvice returns the way out of a failure of TLS that will not pass, and "" for any other error.
func tlsAdvice(err error) string {
	alert, ok := errors.AsType[*net.OpError](err)
	switch {
	case ok && alert.Op == "remote error" && alert.Err.Error() != "tls: internal error": // which a server may send as it shuts down
		return "; the server may want a certificate of an authority that it trusts, in --tls-cert and --tls-key"
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return "; check the host's name, or give its authority in --tls-ca"
	case errors.As(err, new(tls.RecordHeaderError)), errors.Is(err, http.ErrSchemeMismatch):
		return "; the server does not speak TLS"
	}
	return ""
}
