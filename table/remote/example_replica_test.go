package remote_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/remote"
)

func ExampleOpenReplica() {
	check := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	store, err := remote.Folder("file://" + dir + "/remote") // or s3.Open
	check(err)

	// On the writer's machine:
	lake, err := table.Open(dir+"/lake", table.Options{})
	check(err)
	defer lake.Close()
	columns, err := table.ParseSchema("id int64, title string")
	check(err)
	_, err = lake.Create(ctx, "videos", table.Spec{Schema: columns, Key: []string{"id"}})
	check(err)
	_, err = remote.Ship(ctx, lake, store, remote.ShipOptions{})
	check(err)

	// On any other:
	replica, err := remote.OpenReplica(ctx, store, remote.ReplicaOptions{Cache: dir + "/cache"})
	check(err)
	defer replica.Close()
	fmt.Println(replica.Tables(ctx))
	// Output: [videos] <nil>
}
