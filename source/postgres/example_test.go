package postgres_test

import (
	"context"
	"log"
	"os"
	"os/signal"

	"github.com/tarnlake/tarn/source"
	"github.com/tarnlake/tarn/source/postgres"
	"github.com/tarnlake/tarn/table"
)

func ExampleMirror() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	lake, err := table.Open("lake", table.Options{})
	if err != nil {
		log.Print(err)
		return
	}
	defer lake.Close()

	err = postgres.Mirror(ctx, lake, os.Getenv("DATABASE_URL"), source.Options{
		Tables: []string{"orders", "sales.*"},
		Notify: func(line string) { log.Print(line) },
	})
	if err != nil {
		log.Print(err)
	}
}
