package web

import (
	"github.com/tarnlake/tarn/server/command"
	"github.com/tarnlake/tarn/table"
)

func listStreams(r *request) error {
	t, err := r.tableWith()
	if err != nil {
		return err
	}
	streams, err := command.Streams(r.ctx, t)
	return sendLines(&r.reply, streams, err)
}

func commitEpoch(r *request) error {
	t, epoch, err := r.tableAndNumber("epoch")
	if err != nil {
		return err
	}
	commits, err := t.CommitEpoch(r.ctx, r.args[1], epoch)
	var lines []command.Commit
	for _, c := range commits {
		lines = append(lines, new(command.Write).Report(c))
	}
	return sendLines(&r.reply, lines, err)
}

func abortEpoch(r *request) error {
	t, epoch, err := r.tableAndNumber("epoch")
	if err != nil {
		return err
	}
	return t.AbortEpoch(r.ctx, r.args[1], epoch)
}

func acknowledge(r *request) error {
	t, commit, err := r.tableAndNumber("commit")
	if err != nil {
		return err
	}
	return t.Ack(r.ctx, r.args[1], commit)
}

// tableAndNumber is for a route whose one parameter is a number that must be given.
func (r *request) tableAndNumber(name string) (*table.Table, int64, error) {
	var n *int64
	t, err := r.tableWith(command.Number(&n, name, ""))
	if err != nil {
		return nil, 0, err
	}
	if n == nil {
		return nil, 0, invalidf("the parameter %s is missing", name)
	}
	return t, *n, nil
}
