package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/tarnlake/tarn/source/internal/catalog"
	"github.com/tarnlake/tarn/source/internal/mirror"
)

// lacksQuery gives each statement that the server needs before it can be mirrored, with the reason as a comment.
const lacksQuery = `WITH me AS (SELECT oid, quote_ident(rolname) AS name, rolsuper, rolreplication FROM pg_roles WHERE rolname = current_user),
t AS (SELECT * FROM pg_class WHERE oid = ANY (%[1]s))
SELECT json_agg(DISTINCT fix) FROM me, LATERAL (
	SELECT 'ALTER SYSTEM SET wal_level = logical;  -- then restart the server' WHERE current_setting('wal_level') <> 'logical'
	UNION ALL SELECT 'ALTER SYSTEM SET max_wal_senders = 10;  -- then restart the server' WHERE current_setting('max_wal_senders') = '0'
	UNION ALL SELECT format('ALTER SYSTEM SET max_replication_slots = %%s;  -- every slot is taken; then restart the server', count(*) + 4)
		FROM pg_replication_slots HAVING count(*) FILTER (WHERE slot_name <> %[2]s) >= current_setting('max_replication_slots')::int
	UNION ALL SELECT format('ALTER ROLE %%s REPLICATION;', me.name)
		WHERE NOT (me.rolsuper OR me.rolreplication OR EXISTS (SELECT FROM pg_roles WHERE rolname = 'rds_replication' AND pg_has_role(oid, 'MEMBER')))
	UNION ALL SELECT format('GRANT CREATE ON DATABASE %%I TO %%s;  -- to make publications', current_database(), me.name)
		WHERE NOT has_database_privilege(current_database(), 'CREATE') AND NOT EXISTS (SELECT FROM pg_publication WHERE pubname = %[2]s)
	UNION ALL SELECT format('GRANT USAGE ON SCHEMA %%s TO %%s;', relnamespace::regnamespace, me.name) FROM t WHERE NOT has_schema_privilege(relnamespace, 'USAGE')
	UNION ALL SELECT CASE WHEN o.rolsuper THEN format('ALTER TABLE %%s OWNER TO %%s;', t.oid::regclass, me.name) ELSE format('GRANT %%I TO %%s;', o.rolname, me.name) END
			|| '  -- only its owner may publish a table'
		FROM t JOIN pg_roles o ON o.oid = relowner WHERE NOT pg_has_role(relowner, 'USAGE')
	UNION ALL SELECT format('GRANT SELECT ON %%s TO %%s;', t.oid::regclass, me.name) FROM t WHERE pg_has_role(relowner, 'USAGE') AND NOT has_table_privilege(t.oid, 'SELECT')
	UNION ALL SELECT format('ALTER ROLE %%s BYPASSRLS;  -- row security would hide rows', me.name) FROM t WHERE relforcerowsecurity AND row_security_active(t.oid)
) AS lacking (fix)`

func (s *server) Verify(ctx context.Context, tables []*catalog.Table) ([]string, error) {
	var ids, fixes []string
	for _, t := range tables {
		ids = append(ids, t.ID)
	}
	if err := ask(ctx, s, &fixes, fmt.Sprintf(lacksQuery, oidArray(ids), quoteText(s.slot))); err != nil {
		return nil, err
	}
	if len(fixes) > 0 {
		return nil, fmt.Errorf("%s cannot be mirrored until a superuser has run:\n  %s", s.Address(), strings.Join(fixes, "\n  "))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.omitted, nil
}

func oidArray(ids []string) string { return "'{" + strings.Join(ids, ",") + "}'::oid[]" }

// Begin makes the publications before the slot, since the log is read with the catalog as it was at the time.
func (s *server) Begin(ctx context.Context) (position mirror.Position, err error) {
	if err := s.Drop(ctx); err != nil {
		return "", err
	}
	options := "publish_via_partition_root = true"
	if s.version >= generatedSince {
		options += ", publish_generated_columns = stored"
	}
	err = s.exec(ctx, fmt.Sprintf("CREATE PUBLICATION %s WITH (%s); CREATE PUBLICATION %s WITH (%[2]s, publish = 'insert, truncate')", s.slot, options, s.inserts))
	if err != nil {
		return "", err
	}
	err = ask(ctx, s, &position, "SELECT to_json(lsn) FROM pg_create_logical_replication_slot("+quoteText(s.slot)+", 'pgoutput')")
	return position, err
}

func (s *server) Drop(ctx context.Context) error {
	if err := s.freeSlot(ctx); err != nil {
		return err
	}
	if err := s.exec(ctx, "SELECT pg_drop_replication_slot(slot_name)"+s.fromSlot()); err != nil {
		return err
	}
	return s.exec(ctx, "DROP PUBLICATION IF EXISTS "+s.slot+", "+s.inserts)
}

func (s *server) fromSlot() string {
	return " FROM pg_replication_slots WHERE slot_name = " + quoteText(s.slot)
}

// freeSlot ends the session that reads the slot. That is a mirror which has been fenced, or one whose connection broke.
func (s *server) freeSlot(ctx context.Context) error {
	return s.exec(ctx, "SELECT pg_terminate_backend(active_pid, 10000)"+s.fromSlot()+" AND active_pid IS NOT NULL")
}

// soundPublications is the mirror's publications, unless they were altered to leave changes out.
func (s *server) soundPublications() string {
	return fmt.Sprintf("(SELECT * FROM pg_publication WHERE pubinsert AND pubtruncate AND pubviaroot AND (pubname = %s AND pubupdate AND pubdelete OR pubname = %s))",
		quoteText(s.slot), quoteText(s.inserts))
}

// checkPublications returns a LostError if the publications are not as they were made.
func (s *server) checkPublications(ctx context.Context) error {
	var n int
	if err := ask(ctx, s, &n, "SELECT count(*) FROM "+s.soundPublications()+" p"); err != nil || n == 2 {
		return err
	}
	return &mirror.LostError{Cause: fmt.Sprintf("the publication %s or %s was dropped or altered", s.slot, s.inserts)}
}

// checkSlot returns a LostError if a slot cannot give every change after a position.
func (s *server) checkSlot(ctx context.Context, name string, from lsn) error {
	var slot struct {
		Confirmed, End lsn
		Lost           bool
	}
	err := ask(ctx, s, &slot, `SELECT json_build_object('confirmed', confirmed_flush_lsn, 'end', pg_current_wal_lsn(), 'lost', wal_status = 'lost')
		FROM pg_replication_slots WHERE slot_name = `+quoteText(name))
	var cause string
	switch {
	case err != nil:
		return err
	case slot.End == 0:
		cause = "the replication slot " + s.slot + " is gone"
	case slot.Lost:
		cause = "the server has removed log that the slot " + s.slot + " needed (see max_slot_wal_keep_size)"
	case slot.Confirmed > from:
		cause = fmt.Sprintf("the lake is at %s, which is before the slot's %s, as after the lake was restored", from, slot.Confirmed)
	case slot.End < from:
		cause = fmt.Sprintf("the server's log ends at %s, which is before the lake's %s, as after the server was restored", slot.End, from)
	default:
		return s.checkPublications(ctx)
	}
	return &mirror.LostError{Cause: cause}
}

// Now writes a message to the log, if that is what it takes to have all of it flushed. Only flushed log is sent.
func (s *server) Now(ctx context.Context) (position mirror.Position, err error) {
	err = ask(ctx, s, &position, `SELECT to_json(CASE WHEN inserted <= pg_current_wal_flush_lsn() THEN inserted ELSE pg_logical_emit_message(true, 'tarn', '') END)
		FROM pg_current_wal_insert_lsn() AS inserted`)
	return position, err
}

// briefly keeps the statements that follow it from waiting for a table that is locked.
const briefly = "SET LOCAL lock_timeout = '100ms'; "

// Tend also takes a table out of the publication of updates once it has lost its key, since the server refuses them until then.
func (s *server) Tend(ctx context.Context, tables []*catalog.Table) (retained int64, _ error) {
	s.closeSpare()
	var all, keyed, statements []string
	for _, t := range tables {
		if all = append(all, t.ID); len(t.Key) > 0 {
			keyed = append(keyed, t.ID)
		}
	}
	err := ask(ctx, s, &statements, fmt.Sprintf(`SELECT json_agg(format('ALTER PUBLICATION %%I DROP TABLE ONLY %%I.%%I', pubname, nspname, relname))
		FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid JOIN pg_class c ON c.oid = prrelid JOIN pg_namespace n ON n.oid = relnamespace
		WHERE pubname = %s AND prrelid <> ALL (%s) OR pubname = %s AND prrelid <> ALL (%s)`,
		quoteText(s.slot), oidArray(keyed), quoteText(s.inserts), oidArray(all)))
	if err != nil {
		return 0, err
	}
	for _, statement := range statements {
		// A table that is locked, or has just been renamed, is left for the next time.
		if err := s.exec(ctx, briefly+statement); err != nil && !hasCode(err, lockNotAvailable, undefinedTable, undefinedSchema, undefinedObject) {
			return 0, err
		}
	}
	err = ask(ctx, s, &retained, "SELECT (pg_current_wal_lsn() - restart_lsn)::bigint"+s.fromSlot())
	return retained, err
}
