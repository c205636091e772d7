//go:build cgo

package web

import (
	"cmp"

	"github.com/tarnlake/tarn/server/command"
	"github.com/tarnlake/tarn/table/sql"
)

func runSQL(r *request) error {
	var params []any
	out := rowWriter{reply: &r.reply}
	err := parseParams(r.URL.RawQuery, formatParam(&out.format), command.Flag{Name: "param", Set: func(value string) error {
		params = append(params, value)
		return nil
	}})
	if err != nil {
		return err
	}
	text, err := r.readText()
	if err != nil {
		return err
	}
	script, conn := string(text), r.SQL(r.client.account)
	defer conn.Close()
	if row := conn.TryLookup(r.ctx, script, params...); row != nil {
		return cmp.Or(out.write(row), out.close())
	}
	var changes changeReport
	ran := false
	for result, err := range conn.Run(r.ctx, script, params...) {
		if err == nil && result.Schema != nil {
			err = sendResult(&out, result)
		}
		if err != nil {
			return err
		}
		changes.add(result)
		ran = true
	}
	switch {
	case !ran:
		return invalidf("the body has no statement; it is the SQL itself, as text")
	case conn.State() != sql.Idle:
		return invalidf("the SQL ended before COMMIT, so its transaction is rolled back and wrote nothing")
	case out.schema != nil:
		return out.close()
	}
	return sendLines(&r.reply, changes.done, nil)
}

func sendResult(out *rowWriter, result *sql.Result) error {
	if out.schema != nil && !out.canChangeColumns() {
		return invalidf("%s holds the rows of one query, so the SQL was stopped at its second; send that by itself, or use jsonl", out.format)
	}
	if err := out.start(result.Schema); err != nil {
		return err
	}
	for batch, err := range result.Rows() {
		if err == nil {
			err = out.write(batch)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// change is the line for a statement that changed a table.
type change struct {
	Statement string `json:"statement"`
	Table     string `json:"table"`
	command.Commit
}

// changeReport gathers what a script has committed.
type changeReport struct{ done, staged []change }

func (c *changeReport) add(r *sql.Result) {
	line := change{r.Statement, r.Table, new(command.Write).Report(r.Commit)}
	switch {
	case r.Staged:
		c.staged = append(c.staged, line)
	case r.Table != "":
		c.done = append(c.done, line)
	case r.Statement == "COMMIT":
		for _, line := range c.staged {
			line.Commit.Commit = r.Commits[line.Table].Number
			c.done = append(c.done, line)
		}
		c.staged = nil
	case r.Statement == "ROLLBACK":
		c.staged = nil
	}
}
