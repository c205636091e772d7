package kafka_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tarnlake/tarn/source/kafka"
	"github.com/tarnlake/tarn/table"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func ExampleWrite() {
	ctx := context.Background()
	cluster := kfake.MustCluster(kfake.SeedTopics(1, "clicks")) // in place of a broker
	defer cluster.Close()
	broker := cluster.ListenAddrs()[0]
	producer := must(kgo.NewClient(kgo.SeedBrokers(broker), kgo.DefaultProduceTopic("clicks")))
	defer producer.Close()
	must(producer.ProduceSync(ctx, kgo.StringRecord(`{"url":"/"}`), kgo.StringRecord(`{"url":"/about"}`)).First())

	dir := must(os.MkdirTemp("", "lake"))
	defer os.RemoveAll(dir)
	lake := must(table.Open(dir, table.Options{}))
	defer lake.Close()
	clicks := must(lake.Create(ctx, "clicks", table.Spec{Schema: must(table.ParseSchema("url string"))}))

	for range 2 { // the second run finds nothing new
		if err := kafka.Write(ctx, lake, "clicks", "kafka://"+broker+"/clicks", kafka.Options{Once: true}); err != nil {
			log.Fatal(err)
		}
	}
	for batch, err := range clicks.Scan(ctx, table.Query{}) {
		fmt.Println(must(batch, err).Column(0))
	}
	// Output: ["/" "/about"]
}
