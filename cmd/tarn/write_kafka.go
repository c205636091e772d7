package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tarnlake/tarn/server/command"
	"github.com/tarnlake/tarn/source"
	"github.com/tarnlake/tarn/source/kafka"
	"github.com/tarnlake/tarn/table"
)

// topicFlags are the flags of write that only a Kafka topic takes.
type topicFlags struct {
	options kafka.Options
	metrics *endpoint
	names   []string
}

func newTopicFlags(cmd *cobra.Command) *topicFlags {
	f, own := new(topicFlags), new(cobra.Command)
	o, flags := &f.options, own.Flags()
	flags.BoolVar(&o.Once, "once", false, "catch up with the present, and exit")
	flags.Var(startFlag(o), "start", "`WHERE` a new stream begins: earliest (the default), latest, or a time such as 2024-03-01T10:00:00Z")
	flags.Var(nonBlank(&o.Columns.Key), "key-column", "fill this `COLUMN` with each message's key")
	flags.Var(nonBlank(&o.Columns.Partition), "partition-column", "fill this `COLUMN` with each message's partition")
	flags.Var(nonBlank(&o.Columns.Offset), "offset-column", "fill this `COLUMN` with each message's offset")
	flags.Var(nonBlank(&o.Columns.Time), "time-column", "fill this `COLUMN` with each message's time")
	flags.Var(nonBlank(&o.ConsumerGroup), "consumer-group", "commit offsets to the group of this `NAME` too (default tarn-TABLE-STREAM)")
	flags.Var(nonBlank(&o.Registry), "registry", "read Avro and Protobuf by the schema registry at this `URL`")
	flags.Var(nonBlank(&o.RegistryPasswordFile), "registry-password-file", "the `FILE` with the password of the registry's user (default $SCHEMA_REGISTRY_PASSWORD)")
	choiceFlag(own, &o.SASL, "sasl", "sign the URL's user in by this `MECHANISM`: %s", "plain", "scram-sha-256", "scram-sha-512")
	flags.Var(nonBlank(&o.PasswordFile), "sasl-password-file", "the `FILE` with that user's password (default $KAFKA_PASSWORD)")
	flags.BoolVar(&o.TLS, "tls", false, "connect over TLS, as the other --tls flags do too")
	flags.Var(nonBlank(&o.CAFile), "tls-ca", "trust the authorities in this PEM `FILE`")
	flags.Var(nonBlank(&o.CertFile), "tls-cert", "present the certificate in this PEM `FILE`")
	flags.Var(nonBlank(&o.KeyFile), "tls-key", "the PEM `FILE` with that certificate's key")
	f.metrics = metricsFlag(own)
	flags.VisitAll(func(flag *pflag.Flag) {
		flag.Usage, f.names = "Kafka: "+flag.Usage, append(f.names, flag.Name)
		cmd.Flags().AddFlag(flag)
	})
	return f
}

func startFlag(o *kafka.Options) flagFunc {
	return func(text string) (err error) {
		o.Start, o.StartAtEnd = time.Time{}, text == "latest"
		if text == "earliest" || text == "latest" {
			return nil
		}
		for _, layout := range []string{time.RFC3339, "2006-01-02 15:04:05Z07:00", time.DateOnly} {
			if o.Start, err = time.Parse(layout, text); err == nil {
				return nil
			}
		}
		return errors.New("give earliest, latest, a time with a zone such as 2024-03-01T10:00:00Z, or a day in UTC")
	}
}

func isTopic(arg string) bool { return strings.HasPrefix(arg, "kafka://") }

// check refuses the flags that do not fit the input. It shows no argument, since any may hold a password.
func (f *topicFlags) check(cmd *cobra.Command, args []string) error {
	firstGiven := func(names ...string) string {
		if i := slices.IndexFunc(names, func(name string) bool { return given(cmd, name) }); i >= 0 {
			return names[i]
		}
		return ""
	}
	if !slices.ContainsFunc(args, isTopic) {
		if name := firstGiven(f.names...); name != "" {
			return usagef("--%s is for a topic, given as kafka://HOST:PORT/TOPIC", name)
		}
		return nil
	}
	if len(args) != 2 || isTopic(args[0]) {
		return usagef("give a table and one topic; each topic needs a write of its own")
	}
	if name := firstGiven("overwrite", "where", "read-at", "epoch", "state", "prepare"); name != "" {
		return usagef("--%s cannot be used with a topic, which is written in many commits that store its offsets", name)
	}
	if name := firstGiven("delimiter", "encoding", "escape", "quote"); name != "" {
		return usagef("--%s cannot be used with a topic, whose text is JSON in UTF-8", name)
	}
	return cmp.Or(needs(cmd, "registry", "registry-password-file"), needs(cmd, "sasl", "sasl-password-file"),
		needs(cmd, "tls-cert", "tls-key"), needs(cmd, "tls-key", "tls-cert"))
}

func (a *app) writeTopic(ctx context.Context, name, url string, w command.Write, f *topicFlags) error {
	return a.withLake(serving, func(lake *table.Lake) (err error) {
		l := &load{app: a, Write: w}
		if l.table, err = lake.Table(ctx, name); err != nil {
			return err
		}
		if len(w.Loader.Groups) == 0 { // even with no --evolve, since that is what an unknown column's error suggests
			a.warnIfMirrored(ctx, lake, name)
		}
		o := f.options
		o.Input, o.Loader, o.Stream, o.Claim = w.Input, w.Loader, w.Stream, w.Claim
		o.Notify = func(line string) { a.say("%s", line) }
		o.Loader.OnCommit = func(c table.Commit) {
			if !c.Skipped || c.Rejected > 0 { // offsets alone take no commit's number
				l.onCommit(c)
			}
		}
		err = a.withMetrics(ctx, lake, f.metrics, func() error { return kafka.Write(ctx, lake, name, url, o) })
		switch {
		case errors.Is(err, table.ErrUncertain):
			return err
		case err != nil && !errors.Is(err, context.Canceled):
			return fmt.Errorf("%w; %s", err, l.kept())
		case err != nil || !o.Once:
			a.say("stopped; %s", l.written())
		default:
			a.say("caught up; %s", l.written())
			a.maintain(ctx, l.table)
		}
		if l.printErr != nil {
			return fmt.Errorf("the rows were written, but not the report of them: %w", l.printErr)
		}
		return nil
	})
}

// topicLines lays out the status of a topic's stream for describe. Of many partitions it has those that are furthest behind.
func topicLines(s source.TopicStatus) [][]string {
	const shown = 16
	lines := [][]string{
		{"state", stateText(s.Running, s.Error)},
		{"lag", fmt.Sprintf("%s in %s, at %s", count(s.Lag, "offset"), count(len(s.Partitions), "partition"), s.Updated.Format(time.RFC3339))},
	}
	partitions := s.Partitions
	if len(partitions) > shown {
		partitions = slices.SortedStableFunc(slices.Values(partitions), func(a, b source.PartitionStatus) int { return cmp.Compare(b.Lag, a.Lag) })[:shown]
	}
	for _, p := range partitions {
		lines = append(lines, []string{fmt.Sprint("partition ", p.Partition), fmt.Sprintf("lag %d, at offset %d", p.Lag, p.Offset)})
	}
	if more := len(s.Partitions) - shown; more > 0 {
		lines = append(lines, []string{"and " + count(more, "other"), "which --json shows"})
	}
	return lines
}
