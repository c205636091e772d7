package mysql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tarnlake/tarn/source/internal/catalog"
)

// settings are some of the server's variables. One that its version lacks is missing.
type settings map[string]string

func (s *server) settings(ctx context.Context) (settings, error) {
	rows, err := s.query(ctx, `SHOW GLOBAL VARIABLES WHERE variable_name IN ('log_bin', 'binlog_format', 'binlog_row_image', 'binlog_row_metadata',
		'binlog_row_value_options', 'log_replica_updates', 'gtid_mode', 'sync_binlog', 'innodb_native_foreign_keys')`)
	all := settings{}
	for _, row := range rows {
		all[row[0]] = row[1]
	}
	return all, err
}

// lacking returns the statements that would make the server log all that a mirror needs.
func (all settings) lacking() (fixes []string) {
	if all["log_bin"] != "ON" {
		return []string{"-- start the server with --log-bin, and without --skip-log-bin"}
	}
	for _, need := range [][2]string{{"binlog_format", "ROW"}, {"binlog_row_image", "FULL"}, {"binlog_row_metadata", "FULL"}, {"binlog_row_value_options", ""}} {
		if value, exists := all[need[0]]; exists && value != need[1] {
			fixes = append(fixes, fmt.Sprintf("SET PERSIST %s = '%s';  -- it is %s", need[0], need[1], value))
		}
	}
	return fixes
}

func (s *server) cannotMirror(fixes []string) error {
	return fmt.Errorf("%s cannot be mirrored until an administrator has run:\n  %s", s.Address(), strings.Join(fixes, "\n  "))
}

func (s *server) Verify(ctx context.Context, tables []*catalog.Table) (warnings []string, _ error) {
	settings, err := s.settings(ctx)
	if err != nil {
		return nil, err
	}
	fixes, err := s.lackingGrants(ctx, tables, settings["gtid_mode"] == "ON")
	if err != nil {
		return nil, err
	}
	for _, t := range tables {
		fixes, s.verified[t.ID] = append(fixes, lackingEngine(t)...), true
	}
	if fixes = append(settings.lacking(), fixes...); len(fixes) > 0 {
		return nil, s.cannotMirror(fixes)
	}
	if err := s.checkLogged(ctx, tables...); err != nil {
		return nil, err
	}
	if settings["sync_binlog"] != "1" {
		warnings = append(warnings, "sync_binlog is not 1, so a crash of the server's machine can lose transactions that the lake has; run --check after one")
	}
	if settings["log_replica_updates"] == "OFF" {
		warnings = append(warnings, "log_replica_updates is off, so if this server is a replica, the changes that it replicates are not mirrored")
	}
	for _, t := range tables {
		notes, err := cascades(ctx, s, settings, t)
		if err != nil {
			return nil, err
		}
		for _, note := range notes {
			warnings = append(warnings, t.FullName()+" "+note)
		}
	}
	return warnings, nil
}

// lackingGrants tries what the mirror will do, since privileges can come through roles and patterns.
func (s *server) lackingGrants(ctx context.Context, tables []*catalog.Table, hasGTIDs bool) (fixes []string, _ error) {
	type trial struct{ statement, grant string }
	trials := []trial{{"SHOW BINARY LOGS", "REPLICATION CLIENT ON *.*"}, {"SHOW BINLOG EVENTS LIMIT 1", "REPLICATION SLAVE ON *.*"}}
	for _, t := range tables {
		name := quoteName(t.Schema, t.Name)
		trials = append(trials, trial{"SELECT * FROM " + name + " LIMIT 0", "SELECT ON " + name})
		// The privilege is looked for before the table is.
		lock := trial{"LOCK TABLES " + quoteName(t.Schema, "tarn: no such table") + " READ", "LOCK TABLES ON " + quoteName(t.Schema) + ".*"}
		if (!hasGTIDs || len(t.Key) == 0) && !slices.Contains(trials, lock) {
			trials = append(trials, lock)
		}
	}
	for _, trial := range trials {
		_, err := s.query(ctx, trial.statement)
		if hasCode(err, protocol.ER_TABLEACCESS_DENIED_ERROR) && strings.HasPrefix(trial.grant, "LOCK") {
			continue // what it lacks is SELECT, on the table that is not there
		} else if isDenied(err) {
			var fix string
			fix, err = grant(ctx, s, trial.grant)
			fixes = append(fixes, fix)
		}
		if err != nil && !hasCode(err, protocol.ER_NO_SUCH_TABLE, protocol.ER_NO_BINARY_LOGGING) {
			return nil, err
		}
	}
	return fixes, nil
}

// grant returns the statement that gives the mirror's account a privilege.
func grant(ctx context.Context, q querier, privilege string) (string, error) {
	rows, err := q.query(ctx, "SELECT CURRENT_USER()")
	if err != nil {
		return "", err
	}
	account := rows[0][0]
	at := strings.LastIndexByte(account, '@')
	return fmt.Sprintf("GRANT %s TO %s@%s;", privilege, quoteText(account[:max(at, 0)]), quoteText(account[at+1:])), nil
}

func lackingEngine(t *catalog.Table) []string {
	if len(t.Private) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("ALTER TABLE %s ENGINE = InnoDB;  -- or leave it out of --tables: the engine %s has no snapshots", quoteName(t.Schema, t.Name), t.Private)}
}

// checkLogged refuses tables that the server filters out of its log.
func (s *server) checkLogged(ctx context.Context, tables ...*catalog.Table) error {
	status, err := s.logStatus(context.WithoutCancel(ctx), s) // a copy that is given up must not close the connection
	if err != nil {
		return err
	}
	for _, t := range tables {
		if !slices.Contains(strings.Split(cmp.Or(status.only, t.Schema), ","), t.Schema) || slices.Contains(strings.Split(status.ignored, ","), t.Schema) {
			return fmt.Errorf("the server does not log the changes to %s; start it without --binlog-do-db and --binlog-ignore-db", t.FullName())
		}
	}
	return nil
}

// cascades returns a note for each foreign key by which InnoDB changes a table's rows without logging that.
func cascades(ctx context.Context, q querier, all settings, t *catalog.Table) (notes []string, _ error) {
	if all["innodb_native_foreign_keys"] == "OFF" { // from 9.6 on
		return nil, nil
	}
	rows, err := q.query(ctx, fmt.Sprintf(`SELECT constraint_name, delete_rule, update_rule FROM information_schema.referential_constraints
		WHERE constraint_schema = %s AND table_name = %s`, quoteText(t.Schema), quoteText(t.Name)))
	for _, row := range rows {
		for i, event := range []string{"DELETE", "UPDATE"} {
			if rule := row[1+i]; rule == "CASCADE" || rule == "SET NULL" {
				notes = append(notes, fmt.Sprintf("has the foreign key %s with ON %s %s, and the server does not log what that changes; "+
					"--check finds such rows, and --recopy mends them", row[0], event, rule))
			}
		}
	}
	return notes, err
}
