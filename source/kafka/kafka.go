package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tarnlake/tarn/source/internal/failure"
	"github.com/tarnlake/tarn/source/internal/retry"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

// Options say how to read a topic. Errors name each by the flag of the tarn command that sets it.
type Options struct {
	// Input says how to read the messages, and Columns where to put what they have beside their values.
	Input   format.Options
	Columns format.MessageColumns
	// Loader says how to write them. EveryRows counts messages, and without it Every is 200 ms by default. The commits are plain ones
	// of the topic's own stream, so Overwrite, ReadAt, Stream, Checkpoint and Prepare are refused.
	Loader table.LoaderOptions
	// Stream (--stream) names that stream, which is kafka-TOPIC by default. Claim (--claim) is [table.StreamOptions.Claim].
	Stream string
	Claim  bool

	// Once (--once) makes Write return when the table has all that was committed to the topic when it began.
	Once bool
	// Start (--start) has a new stream begin at the first message of this time or later, and StartAtEnd after the last message. By
	// default it begins at the first that the topic has. A stream that has offsets goes on from them.
	Start      time.Time
	StartAtEnd bool
	// ConsumerGroup (--consumer-group) is told of the offsets, for the sake of lag monitors. It is tarn-TABLE-STREAM by default.
	ConsumerGroup string

	// Registry (--registry) is the URL of a schema registry, for Avro, Protobuf and JSON Schema. If it has a user and no password, that is
	// in RegistryPasswordFile (--registry-password-file) or else the variable SCHEMA_REGISTRY_PASSWORD.
	Registry, RegistryPasswordFile string
	// SASL (--sasl) is "plain", "scram-sha-256" or "scram-sha-512". The user is in the topic's URL. The password is there too, or in
	// PasswordFile (--sasl-password-file), or else in the variable KAFKA_PASSWORD.
	SASL, PasswordFile string
	// TLS (--tls) connects to the brokers over TLS, as any of the files does. CAFile (--tls-ca) has the only authorities that are trusted
	// for brokers, and more for the registry. CertFile (--tls-cert) and KeyFile (--tls-key) identify the client to both. All are PEM.
	TLS                       bool
	CAFile, CertFile, KeyFile string

	// Notify, if not nil, is given a line about each thing that the user should know, such as a broker that is being tried again. It is
	// called one call at a time, from any goroutine.
	Notify func(line string)
}

const defaultEvery = 200 * time.Millisecond

// Write writes the topic at kafka://[USER:PASSWORD@]HOST:PORT[,HOST:PORT…]/TOPIC into the named table. It runs until ctx ends, and then
// commits what it has and returns nil. With Options.Once it returns when it has caught up, and ctx's error if that ends first.
//
// It waits for a broker or a registry that is down. Offsets that have expired, and a topic that was made anew, are [table.ErrExpired].
// A bad message is [table.ErrInvalid] unless it can be rejected, and another reader of the same stream causes [table.ErrFenced].
func Write(ctx context.Context, lake *table.Lake, name, url string, o Options) error {
	c := &consumer{lake: lake, options: o, notify: oneAtATime(o.Notify), batch: batch{advanced: map[int32]partition{}}}
	defer c.close()
	err := c.open(ctx, name, url)
	if err == nil {
		err = c.run(ctx)
	}
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) && !o.Once {
		return nil
	}
	return err
}

func oneAtATime(notify func(string)) func(string) {
	var mu sync.Mutex
	return func(line string) {
		mu.Lock()
		defer mu.Unlock()
		if notify != nil {
			notify(line)
		}
	}
}

// complete checks the options, and fills in their defaults.
func (o *Options) complete(name, topic string) error {
	switch l := o.Loader; {
	case l.Overwrite || l.Where != "" || l.ReadAt != nil || l.Stream != nil || l.Prepare || l.Checkpoint.Epoch != nil || l.Checkpoint.State != nil:
		return failure.Invalidf("a topic is written in plain commits of its own stream, so it takes none of --overwrite, --where, --read-at, --epoch, --state and --prepare")
	case l.Every < 0 || l.EveryRows < 0:
		return failure.Invalidf("--commit-every cannot be negative")
	case o.StartAtEnd && !o.Start.IsZero():
		return failure.Invalidf("--start is either a time or the end of the topic")
	case l.EveryRows == 0:
		o.Loader.Every = cmp.Or(l.Every, defaultEvery)
	}
	o.Stream = cmp.Or(o.Stream, "kafka-"+topic)
	o.ConsumerGroup = cmp.Or(o.ConsumerGroup, fmt.Sprintf("tarn-%s-%s", name, o.Stream))
	return nil
}

// outage returns the pacing of attempts to reach a server.
func (c *consumer) outage() *retry.Outage {
	outage := &retry.Outage{Notify: c.notify}
	if c.options.Once {
		outage.Patience = retry.PatienceOfOnce
	}
	return outage
}
