package web_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/tarnlake/tarn/server"
	"github.com/tarnlake/tarn/table"
)

func TestRowsAreWrittenAndLookedUp(t *testing.T) {
	f := newFixture(t, server.Limits{})
	f.gives(write, twoRows, `{"commit":1,"rows":2,"skipped":false}`)
	f.gives(write+"?json&evolve=true&null=NA&null=-&delimiter=%3B", "id;views;likes\n2;NA;7\n", `{"commit":2,"rows":1,"skipped":false}`)
	f.gives(get+"2", "", `{"id":2,"title":"Fells","views":null,"likes":7}`)
	f.gives(get+"2?columns=views,id&at=1", "", `{"views":3,"id":2}`)
	f.gives(get+"1?columns=views,id&at=1", "", `{"views":10,"id":1}`)
	f.gives(get+"1", "", `{"id":1,"title":"Tarns","views":10,"likes":null}`)
	f.gives(lookup+"?columns=id", `[2, 9, "1", [2]]`, `{"id":2}`, `{"id":1}`, `{"id":2}`)
	f.gives(lookup+"?format=csv&at=1", `[]`, "id,title,views")
	f.has("GET /v1/tables", "", `{"table":"videos","commit":2,`)
	f.has("GET /v1/tables/videos", "", `"key":["id"]`)

	f.fails(get+"9", "", 404, "key id=9 not found")
	f.fails(get+"x", "", 400, `key column "id"`)
	f.fails(get+"1/2", "", 400, "1, not 2")
	f.fails(get+"1?columns=titel", "", 400, `did you mean "title"`)
	f.fails(get+"1?column=id", "", 400, "this route takes columns, at")
	f.fails("GET /v1/tables/vidoes/rows/1", "", 404, `did you mean "videos"`)
	f.fails("GET /v1/table", "", 404, "there is no route")
	f.fails("DELETE /v1/tables/videos", "", 405, "takes GET")
	f.fails("GET /v1/tables", "body", 400, "no body")
	for _, body := range []string{"", "1", "[1", "[1,]", "[1] 2", `[{"id": 1}]`, "[[[1]]]", "[1.5]", "[null]", "[[]]", "[\"\xff\"]"} {
		f.fails(lookup, body, 400, "")
	}
	f.fails(lookup, "["+strings.Repeat("1,", 100_000)+"1]", 413, "100000 keys")

	f.fails(write, "id,views\n3,1\n4,many\n", 400, `the body line 3, column "views"`)
	f.fails(write+"?epoch=1", twoRows, 400, "--epoch needs --stream")
	f.fails(write+"?stream=s&epcoh=1", twoRows, 400, `no parameter "epcoh"`)
	f.fails(write+"?overwrite=yes", twoRows, 400, "true or false")
	f.fails(write+"?overwrite=false&where=id=1", twoRows, 400, "--where needs --overwrite")
	f.fails(write+"?read-at=1", "id,views\n2,5\n", 409, "commit 2")
	f.gives(write+"?rejects=bad", "id,views\n3,1\n4,many\n", `{"commit":3,"rows":1,"skipped":false,"rejected":1}`)
	f.gives(write+"?commit-every=1", twoRows, `{"commit":4,"rows":1,"skipped":false}`, `{"commit":5,"rows":1,"skipped":false}`)
	if warning := f.send(write, strings.NewReader("id,title\n1,caf\xe9\n")).Header.Get("Tarn-Warning"); !strings.Contains(warning, "not UTF-8") {
		t.Errorf("the warning is %q", warning)
	}
}

func TestLargeBodiesAndReplies(t *testing.T) {
	f := newFixture(t, server.Limits{})
	f.gives(write, manyRows(3000), `{"commit":1,"rows":3000,"skipped":false}`)
	var keys, want []string
	for id := 2999; id >= 0; id-- {
		keys, want = append(keys, fmt.Sprint(id)), append(want, fmt.Sprintf(`{"id":%d}`, id))
	}
	f.gives(lookup+"?columns=id", "["+strings.Join(keys, ",")+"]", want...)

	// What one route gives, another takes.
	for i, format := range []string{"jsonl", "json", "csv", "arrow", "parquet"} {
		_, rows := f.ask(lookup+"?format="+format, "["+strings.Join(keys, ",")+"]")
		var zipped bytes.Buffer
		w := gzip.NewWriter(&zipped)
		fmt.Fprint(w, rows)
		f.must(w.Close())
		f.gives(write, zipped.String(), fmt.Sprintf(`{"commit":%d,"rows":3000,"skipped":false}`, i+2))
	}
	f.gives(changes+"?from=1", "")
}

func TestNamesAndKeysAreAnyText(t *testing.T) {
	f := newFixture(t, server.Limits{})
	f.create("a/b c", "k string, n int64", "k", "n")
	rows := "/v1/tables/" + url.PathEscape("a/b c") + "/rows"
	for _, key := range []string{"", ".", "..", "a/b", "50% +?#", "ü", "' or 1=1 --"} {
		row := fmt.Sprintf(`{"k":%q,"n":9007199254740993}`, key)
		f.has("POST "+rows, row, `"rows":1`)
		f.gives("GET "+rows+"/"+url.PathEscape(key)+"/9007199254740993", "", row)
		f.gives("POST /v1/tables/a%2Fb%20c/lookup", fmt.Sprintf(`[[%q, 9007199254740993], [%[1]q, 9007199254740992]]`, key), row)
	}
}

func TestANameFollowsAnotherProcessThatRenamesAndDrops(t *testing.T) {
	f := newFixture(t, server.Limits{})
	f = f.serve(f.open(table.Options{NoMaintenance: true}), server.Options{})
	f.has(write, twoRows, `"commit":1`)
	f.gives(get+"1?columns=id", "", `{"id":1}`)
	f.must(f.lake.Rename(t.Context(), "videos", "clips"))
	f.fails(get+"1", "", 404, "no table")
	f.gives("GET /v1/tables/clips/rows/1?columns=id", "", `{"id":1}`)
	f.must(f.lake.Drop(t.Context(), "clips"))
	f.create("clips", "id int64", "id")
	f.fails("GET /v1/tables/clips/rows/1", "", 404, "key id=1 not found")
}

func TestAnEpochIsWrittenOnce(t *testing.T) {
	f := newFixture(t, server.Limits{})
	const stream = "/v1/tables/videos/streams"
	f.gives(write+"?stream=s&epoch=1&state=at+7", twoRows, `{"commit":1,"rows":2,"skipped":false,"epoch":1}`)
	f.has(write+"?stream=s&epoch=1", twoRows, `"skipped":true`)
	f.fails(write+"?stream=s&epoch=1", "id\n3\n", 409, "epoch 1")
	f.has("GET "+stream, "", `{"stream":"s","epoch":1,"state":"at 7"`)

	f.has(write+"?stream=s&epoch=2&prepare", "id\n3\n", `"prepared":true`)
	f.has(write+"?stream=s&epoch=3&prepare", "id\n4\n", `"prepared":true`)
	f.fails(get+"3", "", 404, "not found")
	f.gives("POST "+stream+"/s/abort?epoch=3", "")
	f.fails("POST "+stream+"/s/commit", "", 400, "epoch is missing")
	f.gives("POST "+stream+"/s/commit?epoch=2", "", `{"commit":2,"rows":1,"skipped":false,"epoch":2}`)
	f.fails("POST "+stream+"/s/commit?epoch=3", "", 404, "epoch 3")
	f.gives(lookup+"?columns=id", "[3, 4]", `{"id":3}`)
}

func TestChangesAreReadAndFollowed(t *testing.T) {
	f := newFixture(t, server.Limits{})
	f.has(write, "id,views\n1,10\n", `"commit":1`)
	f.has(write, "id,views\n1,11\n", `"commit":2`)
	f.gives(changes+"?from=1&columns=views&format=csv", "", "_commit,_op,views", "2,-U,10", "2,+U,11")
	f.gives(changes+"?from=snapshot&columns=id", "", `{"_commit":2,"_op":"+I","id":1}`)
	f.fails(changes+"?mode=append", "", 400, "has a key")
	f.fails(changes+"?follow&format=parquet", "", 400, "never ends")

	const consume = changes + "?consumer=c&mode=upsert&columns=views&format=csv"
	f.gives(consume+"&no-ack", "", "_commit,_op,views", "1,+I,10", "2,+U,11")
	f.gives("POST /v1/tables/videos/consumers/c/ack?commit=1", "")
	f.gives(consume, "", "_commit,_op,views", "2,+U,11")
	f.gives(consume, "", "_commit,_op,views")

	lines := bufio.NewReader(f.send(changes+"?from=2&follow", nil).Body)
	arrow := f.send(changes+"?from=2&follow&format=arrow", nil).Body
	bounded := f.send(changes+"?from=2&to=3&follow&columns=id", nil).Body
	for _, step := range [][2]string{
		{"id\n2\n", `{"_commit":3,"_op":"+I","id":2,"title":null,"views":null}`},
		{"id,likes\n3,1\n", `{"_commit":4,"_op":"+I","id":3,"title":null,"views":null,"likes":1}`},
	} {
		f.has(write+"?evolve", step[0], `"rows":1`)
		if line, err := lines.ReadString('\n'); line != step[1]+"\n" {
			t.Errorf("the follower gets %q (%v), and not %s", line, err, step[1])
		}
	}
	f.isCutOff(arrow) // which cannot say that the columns changed
	var rest bytes.Buffer
	if _, err := rest.ReadFrom(bounded); err != nil || rest.String() != `{"_commit":3,"_op":"+I","id":2}`+"\n" {
		t.Errorf("following up to commit 3 gives %q (%v)", &rest, err)
	}
	f.stop()
	f.isCutOff(lines)
}

func TestHistoryThatIsGoneIs410(t *testing.T) {
	f := newFixture(t, server.Limits{})
	f.has(write, twoRows, `"commit":1`)
	f.has(write, "id,views\n1,11\n", `"commit":2`)
	_, err := f.videos().Clean(t.Context(), table.CleanOptions{Retain: new(time.Duration)})
	f.must(err)
	f.fails(changes+"?from=0", "", 410, "commit")
	f.fails(get+"1?at=1", "", 410, "commit 1")
}
