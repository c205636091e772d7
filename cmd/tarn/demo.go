package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tarnlake/tarn/table"
)

func (a *app) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Watch tarn stitch two streams, survive a crash and keep a view fresh",
		Long: `Run real commands on made-up data, and show what happens. The lake is a temporary one,
unless --lake names one to leave the tables in.`,
		Example: `  tarn demo
  tarn demo --lake playground`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := os.MkdirTemp("", "tarn-demo-")
			if err != nil {
				return err
			}
			defer os.RemoveAll(dir)
			return a.demo(cmd.Context(), dir)
		},
	}
}

const (
	demoVideos = 100_000
	demoPlays  = 3 // of each video
)

var demoChannels = []string{"cats", "chess", "cooking", "travel"}

func (a *app) demo(ctx context.Context, dir string) error {
	s := &stage{ctx: ctx, app: *a, dir: dir}
	var err error
	if s.app.lakeFlag, err = filepath.Abs(cmp.Or(a.lakeFlag, filepath.Join(dir, "lake"))); err != nil {
		return err
	}
	videos, totals, err := s.app.freeNames(ctx)
	if err != nil {
		return err
	}
	stitch(s, videos)
	crashAndReplay(s, videos)
	readChanges(s, videos)
	keepView(s, videos, totals)
	compactAway(s, videos)
	if a.lakeFlag != "" {
		s.tell("The tables stay in %s. Try: tarn --lake %[1]s describe %s", a.lakeFlag, videos)
	} else {
		s.tell("That lake was temporary. To keep one to play with: tarn demo --lake playground")
	}
	return cmp.Or(ctx.Err(), s.err)
}

// freeNames returns names for the demo's table and view that leave the lake's own tables alone.
func (a *app) freeNames(ctx context.Context) (videos, totals string, err error) {
	err = a.withLake(making, func(lake *table.Lake) error {
		taken, err := lake.Tables(ctx)
		videos, totals = "videos", "totals"
		for n := 2; slices.Contains(taken, videos) || slices.Contains(taken, totals); n++ {
			videos, totals = fmt.Sprint("videos", n), fmt.Sprint("totals", n)
		}
		return err
	})
	return videos, totals, err
}

func stitch(s *stage, videos string) {
	s.tell("1. Two streams will write one row: one a video's metadata, the other a sum of its plays.")
	s.run("create", videos, "--schema", "id int64, channel string, title string, edit int64, views int64", "--key", "id",
		"--group", "meta=channel,title@edit", "--group", "stats=views", "--aggregate", "views=sum", "--buckets", "4", "--set", "auto-compact=false")
	s.file("metadata.csv", "id,channel,title,edit", demoVideos, func(i int) string {
		return fmt.Sprintf("%d,%s,Episode %d,1", i, demoChannels[i%len(demoChannels)], i/len(demoChannels)+1)
	})
	s.run("write", videos, "metadata.csv", "--group", "meta")
}

func crashAndReplay(s *stage, videos string) {
	s.tell("2. Every video is played %d times, but the job that counts the plays is killed halfway.", demoPlays)
	plays := s.file("plays.csv", "id,views", demoVideos*demoPlays, func(i int) string { return fmt.Sprintf("%d,1", i*7919%demoVideos) })
	flags := []string{"--group", "stats", "--stream", "plays", "--resume", "--commit-every", fmt.Sprint(demoVideos / 2)}
	s.crash(plays[:strings.Index(plays, "\n")+len(plays)/2], 2, slices.Concat([]string{"write", videos, "-", "--json"}, flags)...)
	s.tell("   It runs again from the top. Each play counts exactly once, and the two halves are one row.")
	s.run(slices.Concat([]string{"write", videos, "plays.csv"}, flags)...)
	s.run("scan", videos, "--count", "--where", fmt.Sprint("views = ", demoPlays))
	s.run("get", videos, "42", "--format", "table")
}

func readChanges(s *stage, videos string) {
	s.tell("3. Video 42 moves to another channel, an older edit of it comes late, and video 7 is deleted.")
	edits := []string{"+U,42,chess,The Immortal Game,3", "+U,42,cats,A stale title,2", "-D,7,,,"}
	s.file("edits.csv", "_op,id,channel,title,edit", len(edits), func(i int) string { return edits[i] })
	s.run("write", videos, "edits.csv")
	s.run("changes", videos, "--from", fmt.Sprint(1+2*demoPlays), "--format", "table")
}

func keepView(s *stage, videos, totals string) {
	s.tell("4. A view keeps totals. Maintenance feeds it the changes of each commit.")
	s.run("view", "create", totals, "--from", videos, "--group-by", "channel", "--select", "count(*) as videos, sum(views) as views")
	s.file("viral.csv", "id,views", 1, func(int) string { return "42,1000000" })
	s.run("write", videos, "viral.csv", "--group", "stats")
	s.run("scan", totals, "--format", "table")
}

func compactAway(s *stage, videos string) {
	s.tell("5. So far rows were merged as they were read. Compaction folds the logs into Parquet, and no answer changes.")
	s.run("compact", videos)
	s.run("scan", videos, "--where", "views > 1000", "--format", "table")
	s.run("get", videos, "7", "--at", "1", "--format", "table")
}
