package web

import (
	"net/http"

	"github.com/tarnlake/tarn/server/command"
)

func listTables(r *request) error {
	if err := parseParams(r.URL.RawQuery); err != nil {
		return err
	}
	tables, err := command.Tables(r.ctx, r.Lake)
	return sendLines(&r.reply, tables, err)
}

func describeTable(r *request) error {
	if err := parseParams(r.URL.RawQuery); err != nil {
		return err
	}
	d, err := command.Describe(r.ctx, r.Lake, r.args[0])
	if err != nil {
		return err
	}
	return r.reply.object(d)
}

// checkHealth answers anyone, so it logs what is wrong instead of telling.
func checkHealth(r *request) error {
	if replica, _ := r.Lake.Replica(); replica.Stuck {
		return statusErrorf(http.StatusServiceUnavailable, "the replica is too far behind its remote")
	}
	if _, err := r.Lake.Users(r.ctx); err != nil {
		r.Logger.Warn("the health check failed", "error", err)
		return statusErrorf(http.StatusServiceUnavailable, "the lake cannot be read; the server's log says why")
	}
	return r.reply.object(map[string]string{"status": "ok"})
}
