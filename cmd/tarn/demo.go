package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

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
	d := &demoRunner{ctx: ctx, app: *a, dir: dir}
	var err error
	if d.app.lakeFlag, err = filepath.Abs(cmp.Or(a.lakeFlag, filepath.Join(dir, "lake"))); err != nil {
		return err
	}
	videos, totals, err := d.app.freeNames(ctx)
	if err != nil {
		return err
	}
	demoStitching(d, videos)
	demoCrash(d, videos)
	demoChanges(d, videos)
	demoView(d, videos, totals)
	demoCompaction(d, videos)
	if a.lakeFlag != "" {
		d.narrate("The tables stay in %s. Try: tarn --lake %[1]s describe %s", a.lakeFlag, videos)
	} else {
		d.narrate("That lake was temporary. To keep one to play with: tarn demo --lake playground")
	}
	return cmp.Or(ctx.Err(), d.err)
}

// freeNames returns names for the demo's table and view that leave the lake's own tables alone.
func (a *app) freeNames(ctx context.Context) (videos, totals string, err error) {
	err = a.withLake(creating, func(lake *table.Lake) error {
		taken, err := lake.Tables(ctx)
		videos, totals = "videos", "totals"
		for n := 2; slices.Contains(taken, videos) || slices.Contains(taken, totals); n++ {
			videos, totals = fmt.Sprint("videos", n), fmt.Sprint("totals", n)
		}
		return err
	})
	return videos, totals, err
}

func demoStitching(d *demoRunner, videos string) {
	d.narrate("1. Two streams will write one row: one a video's metadata, the other a sum of its plays.")
	d.run("create", videos, "--schema", "id int64, channel string, title string, edit int64, views int64", "--key", "id",
		"--group", "meta=channel,title@edit", "--group", "stats=views", "--aggregate", "views=sum", "--buckets", "4", "--set", "auto-compact=false")
	d.file("metadata.csv", "id,channel,title,edit", demoVideos, func(i int) string {
		return fmt.Sprintf("%d,%s,Episode %d,1", i, demoChannels[i%len(demoChannels)], i/len(demoChannels)+1)
	})
	d.run("write", videos, "metadata.csv", "--group", "meta")
}

func demoCrash(d *demoRunner, videos string) {
	d.narrate("2. Every video is played %d times, but the job that counts the plays is killed halfway.", demoPlays)
	plays := d.file("plays.csv", "id,views", demoVideos*demoPlays, func(i int) string { return fmt.Sprintf("%d,1", i*7919%demoVideos) })
	flags := []string{"--group", "stats", "--stream", "plays", "--resume", "--commit-every", fmt.Sprint(demoVideos / 2)}
	d.crash(plays[:strings.Index(plays, "\n")+len(plays)/2], 2, slices.Concat([]string{"write", videos, "-", "--json"}, flags)...)
	d.narrate("   It runs again from the top. Each play counts exactly once, and the two halves are one row.")
	d.run(slices.Concat([]string{"write", videos, "plays.csv"}, flags)...)
	d.run("scan", videos, "--count", "--where", fmt.Sprint("views = ", demoPlays))
	d.run("get", videos, "42", "--format", "table")
}

func demoChanges(d *demoRunner, videos string) {
	d.narrate("3. Video 42 moves to another channel, an older edit of it comes late, and video 7 is deleted.")
	edits := []string{"+U,42,chess,The Immortal Game,3", "+U,42,cats,A stale title,2", "-D,7,,,"}
	d.file("edits.csv", "_op,id,channel,title,edit", len(edits), func(i int) string { return edits[i] })
	d.run("write", videos, "edits.csv")
	d.run("changes", videos, "--from", fmt.Sprint(1+2*demoPlays), "--format", "table")
}

func demoView(d *demoRunner, videos, totals string) {
	d.narrate("4. A view keeps totals. Maintenance feeds it the changes of each commit.")
	d.run("view", "create", totals, "--from", videos, "--group-by", "channel", "--select", "count(*) as videos, sum(views) as views")
	d.file("viral.csv", "id,views", 1, func(int) string { return "42,1000000" })
	d.run("write", videos, "viral.csv", "--group", "stats")
	d.run("scan", totals, "--format", "table")
}

func demoCompaction(d *demoRunner, videos string) {
	d.narrate("5. So far rows were merged as they were read. Compaction folds the logs into Parquet, and no answer changes.")
	d.run("compact", videos)
	d.run("scan", videos, "--where", "views > 1000", "--format", "table")
	d.run("get", videos, "7", "--at", "1", "--format", "table")
}

// demoRunner runs the demo's commands as processes of their own, and shows them. After an error it does nothing more.
type demoRunner struct {
	ctx context.Context
	app app
	dir string // of the input files
	err error
}

func (d *demoRunner) show(format string, args ...any) {
	if d.err == nil {
		_, d.err = fmt.Fprintf(d.app.stdout, format+"\n", args...)
	}
}

func (d *demoRunner) narrate(format string, args ...any) { d.show("\n"+format, args...) }

// file writes a CSV file, and returns its text.
func (d *demoRunner) file(name, header string, rows int, row func(i int) string) string {
	var text strings.Builder
	text.WriteString(header + "\n")
	for i := range rows {
		text.WriteString(row(i) + "\n")
	}
	d.err = cmp.Or(d.err, os.WriteFile(filepath.Join(d.dir, name), []byte(text.String()), 0o600))
	return text.String()
}

// command shows a command line, and returns its process unless the demo has failed.
func (d *demoRunner) command(args []string) *exec.Cmd {
	d.show("\n   $ tarn %s", strings.Join(mapSlice(args, shellWord), " "))
	self, err := os.Executable()
	if d.err = cmp.Or(d.err, err); d.err != nil {
		return nil
	}
	cmd := exec.CommandContext(d.ctx, self, append([]string{"--memory", fmt.Sprint(d.app.memory)}, args...)...)
	cmd.Dir, cmd.Env = d.dir, append(os.Environ(), "TARN_LAKE="+d.app.lakeDir())
	return cmd
}

func shellWord(word string) string {
	if strings.ContainsAny(word, " *()<>") {
		return "'" + word + "'"
	}
	return word
}

func (d *demoRunner) run(args ...string) {
	cmd := d.command(args)
	if cmd == nil {
		return
	}
	began := time.Now()
	out, err := cmd.CombinedOutput()
	if err != nil {
		d.err = fmt.Errorf("the demo's tarn %s failed: %w: %s", args[0], err, out)
	}
	d.show("   %s\n   (%d ms)", strings.ReplaceAll(strings.TrimRight(string(out), "\n"), "\n", "\n   "), time.Since(began).Milliseconds())
}

// crash gives a command some input that does not end, and kills it once it has printed so many lines.
func (d *demoRunner) crash(input string, lines int, args ...string) {
	cmd := d.command(args)
	if cmd == nil {
		return
	}
	cmd.Stderr = d.app.stderr
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if d.err = cmp.Or(inErr, outErr); d.err != nil {
		return
	}
	if d.err = cmd.Start(); d.err != nil {
		return
	}
	_, d.err = io.WriteString(stdin, input)
	for printed := bufio.NewScanner(stdout); lines > 0 && d.err == nil && printed.Scan(); lines-- {
		d.show("   %s", printed.Text())
	}
	_ = cmd.Process.Kill() // if it has exited, Wait says how
	err := cmd.Wait()
	if cmd.ProcessState.Exited() {
		d.err = fmt.Errorf("the demo's tarn %s ended early: %w", args[0], err)
	}
	d.show("   (killed with SIGKILL)")
}
