package main

import (
	"context"
	"slices"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

func startKafka(ts *testscript.TestScript, _ bool, _ []string) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(2, "clicks"))
	ts.Check(err)
	ts.Defer(cluster.Close)
	ts.Setenv("BROKER", cluster.ListenAddrs()[0])
	ts.Setenv("TOPIC", "kafka://"+cluster.ListenAddrs()[0]+"/clicks")
}

func produce(ts *testscript.TestScript, _ bool, args []string) {
	client, err := kgo.NewClient(kgo.SeedBrokers(ts.Getenv("BROKER")), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	ts.Check(err)
	defer client.Close()
	for pair := range slices.Chunk(args, 2) {
		ts.Check(client.ProduceSync(context.Background(), &kgo.Record{Topic: "clicks", Key: []byte(pair[0]), Value: []byte(pair[1])}).FirstErr())
	}
}
