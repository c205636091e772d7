package kafka_test

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/tarnlake/tarn/source/kafka"
	"github.com/tarnlake/tarn/table"
)

var rejecting = kafka.Options{Loader: table.LoaderOptions{Rejects: "bad"}}

func TestExpiredOffsetsStopTheStream(t *testing.T) {
	f := newFixture(t, "id int64", table.Spec{})
	f.send(1, ids(1)...)
	f.catchUp(defaults, ids(1)...)
	f.send(1, ids(2, 3, 4)...)
	f.must(f.cluster.DeleteRecords(topic, 1, 3))
	f.fails(f.once(rejecting), table.ErrExpired, "offsets 1 to 2 of partition 1 have expired", "tarn stream drop t kafka-events")
	f.must(f.table("t").DropStream(t.Context(), "kafka-events"))
	f.catchUp(defaults, ids(1, 4)...)

	r := f.start(defaults)
	f.send(1, ids(5)...)
	f.comesToHave(ids(1, 4, 5)...)
	stalled := f.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: topic, Err: kerr.NotLeaderForPartition, Count: -1})
	f.must(stalled.Wait(t.Context(), 6))
	f.send(1, ids(6, 7)...)
	f.must(f.cluster.DeleteRecords(topic, 1, 6))
	stalled.Remove()
	f.fails(r.wait(), table.ErrExpired, "offsets 5 to 5 of partition 1 have expired")
	if s := f.status(); s.Running || !strings.Contains(s.Error, "expired") {
		t.Errorf("the status is %+v", s)
	}
}

func TestATopicMadeAnewStopsTheStream(t *testing.T) {
	f := newFixture(t, "id int64", table.Spec{})
	r := f.start(defaults)
	f.send(0, ids(1)...)
	f.comesToHave(ids(1)...)
	f.must(f.cluster.DeleteTopic(topic))
	f.must(f.cluster.CreateTopic(topic, 3, nil))
	f.producer = f.client()
	f.send(0, ids(2, 3)...)
	f.fails(r.wait(), table.ErrExpired, "made anew")
	f.fails(f.once(defaults), table.ErrExpired, "made anew")
	f.must(f.cluster.DeleteTopic(topic))
	f.fails(f.once(defaults), table.ErrNotFound, "no such topic")
	f.must(f.has("t", ids(1)...))
}

func TestALogThatLostMessagesStopsTheStream(t *testing.T) {
	f := newFixture(t, "id int64", table.Spec{})
	f.send(0, ids(1, 2)...)
	f.catchUp(defaults, ids(1, 2)...)
	f.send(0, ids(3)...)
	f.cluster.ControlKey(int16(kmsg.OffsetForLeaderEpoch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		response.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{Topic: topic, Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: 1}}}}
		return response, nil, true
	})
	f.fails(f.once(defaults), table.ErrExpired, "partition 0 has lost its messages from offset 1 on")
	f.must(f.has("t", ids(1, 2)...))
}

func TestABrokerThatIsDownIsWaitedFor(t *testing.T) {
	options := []kfake.Opt{kfake.NumBrokers(1), kfake.DataDir(t.TempDir())}
	f := newFixture(t, "id int64", table.Spec{}, options...)
	options = append(options, kfake.Ports(int(netip.MustParseAddrPort(f.cluster.ListenAddrs()[0]).Port())))
	r := f.start(rejecting)
	f.send(0, ids(1)...)
	f.comesToHave(ids(1)...)
	f.cluster.Close()
	f.eventually(func() error { return f.hasSaid("trying again") })
	if s := f.status(); !s.Running || s.Error == "" {
		t.Errorf("the status is %+v", s)
	}
	f.startCluster(options...)
	f.send(0, ids(2)...)
	f.comesToHave(ids(1, 2)...)
	r.stop()
	f.must(r.wait())

	f.send(0, ids(3)...)
	f.cluster.Close()
	f.said = nil
	r = f.start(kafka.Options{Once: true})
	f.eventually(func() error { return f.hasSaid("trying again") })
	f.startCluster(options...)
	f.must(r.wait())
	f.must(f.has("t", ids(1, 2, 3)...))
	f.must(f.has("bad"))
}

func TestFetchesThatKeepFailingAreReported(t *testing.T) {
	f := newFixture(t, "id int64", table.Spec{})
	f.send(1, ids(1)...)
	failing := f.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: topic, Err: kerr.KafkaStorageError, Count: -1})
	f.start(defaults)
	f.eventually(func() error { return f.hasSaid("partition 1: KAFKA_STORAGE_ERROR") })
	failing.Remove()
	f.comesToHave(ids(1)...)
}

func TestAGroupThatRefusesOffsetsStopsNothing(t *testing.T) {
	f := newFixture(t, "id int64", table.Spec{})
	f.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: kerr.GroupAuthorizationFailed, Count: -1})
	f.send(0, ids(1)...)
	f.catchUp(kafka.Options{ConsumerGroup: "monitored"}, ids(1)...)
	f.must(f.hasSaid(`the consumer group "monitored" cannot be told`))
}

func (f *fixture) file(content []byte) string {
	path := filepath.Join(f.TempDir(), "file")
	f.must(os.WriteFile(path, content, 0o600))
	return path
}

func TestClientCertificates(t *testing.T) {
	certified := httptest.NewTLSServer(nil) // its certificate serves as the authority's, the servers' and the client's
	certified.Close()
	pair := certified.TLS.Certificates[0]
	config := &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAnyClientCert, InsecureSkipVerify: true}
	f := newFixture(t, "id int64", table.Spec{}, kfake.TLS(config))
	f.producer = f.client(kgo.DialTLSConfig(config))
	f.send(0, header(1)+"\x02")
	r := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"schema":%q}`, record(`{"name":"id","type":"long"}`))
	}))
	r.TLS = config
	r.StartTLS()
	defer r.Close()

	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	f.must(err)
	o := kafka.Options{Registry: r.URL, CAFile: f.pemFile("CERTIFICATE", pair.Certificate[0])}
	f.fails(f.once(o), nil, "certificate required", "--tls-cert")
	o.CertFile, o.KeyFile = o.CAFile, f.pemFile("PRIVATE KEY", key)
	f.catchUp(o, ids(1)...)
}

func (f *fixture) pemFile(kind string, content []byte) string {
	return f.file(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}))
}

func TestTLSAndSASL(t *testing.T) {
	const password, hungUp = "s3cr@t", "other --tls or --sasl flags"
	certified := httptest.NewTLSServer(nil) // for its certificate, which is for 127.0.0.1
	certified.Close()
	f := newFixture(t, "id int64", table.Spec{}, kfake.TLS(&tls.Config{Certificates: certified.TLS.Certificates}), kfake.EnableSASL(),
		kfake.Superuser("PLAIN", "ann", password), kfake.Superuser("SCRAM-SHA-256", "ann", password), kfake.Superuser("SCRAM-SHA-512", "ann", password))
	f.producer = f.client(kgo.DialTLSConfig(&tls.Config{InsecureSkipVerify: true}), kgo.SASL(plain.Auth{User: "ann", Pass: password}.AsMechanism()))
	f.send(0, ids(1)...)
	bare, ca := f.url, f.pemFile("CERTIFICATE", certified.Certificate().Raw)
	as := func(user string) { f.url = strings.Replace(bare, "//", "//"+user, 1) }

	for _, c := range []struct {
		user    string
		options kafka.Options
		says    string
	}{
		{"", kafka.Options{}, hungUp},
		{"", kafka.Options{CAFile: ca}, hungUp},
		{"ann:s3cr%40t@", kafka.Options{TLS: true, SASL: "plain"}, "--tls-ca"},
		{"ann:s3cr%40t@", kafka.Options{CAFile: ca}, "--sasl plain"},
		{"ann:s3cret@", kafka.Options{CAFile: ca, SASL: "plain"}, hungUp},
		{"ann:s3cret@", kafka.Options{CAFile: ca, SASL: "scram-sha-256"}, hungUp},
		{"ann:s3cr@t@", kafka.Options{CAFile: ca, SASL: "plain"}, "percent-encode"},
		{"ann:s3cr/t@", kafka.Options{CAFile: ca, SASL: "plain"}, "percent-encode"},
		{"", kafka.Options{Registry: "http://ann:s3cr/t@127.0.0.1"}, "percent-encode"},
	} {
		as(c.user)
		ctx, cancel := context.WithCancelCause(t.Context())
		c.options.Notify = func(line string) { cancel(errors.New(line)) }
		err := cmp.Or(kafka.Write(ctx, f.lake, "t", f.url, c.options), context.Cause(ctx))
		if f.fails(err, nil, c.says); strings.Contains(err.Error(), "s3cr") || (ctx.Err() != nil) != (c.says == hungUp) {
			t.Errorf("%q shows the password, or is wrong about trying again", err)
		}
		cancel(nil)
	}
	as("ann:s3cr%40t@")
	var refuse atomic.Bool
	f.cluster.ControlKey(int16(kmsg.SASLAuthenticate), func(request kmsg.Request) (kmsg.Response, error, bool) {
		f.cluster.KeepControl()
		response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		response.ErrorCode = kerr.SaslAuthenticationFailed.Code // as Kafka answers, where kfake hangs up
		return response, nil, refuse.Load()
	})
	refuse.Store(true)
	f.fails(f.start(kafka.Options{CAFile: ca, SASL: "plain"}).wait(), kerr.SaslAuthenticationFailed)
	refuse.Store(false)
	f.catchUp(kafka.Options{CAFile: ca, SASL: "plain"}, ids(1)...)
	f.catchUp(kafka.Options{CAFile: ca, SASL: "scram-sha-256"}, ids(1)...)
	if stored := fmt.Sprint(f.rows("_tarn_mirrors")); strings.Contains(stored, "s3cr") || f.status().Source != bare {
		t.Errorf("the lake has %s", stored)
	}
	as("ann@")
	f.catchUp(kafka.Options{CAFile: ca, SASL: "scram-sha-512", PasswordFile: f.file([]byte(password + "\n"))}, ids(1)...)
}
