//go:build cgo

package postgres

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tarnlake/tarn/server/internal/postgres/dialect"
	"github.com/tarnlake/tarn/server/internal/postgres/sqlstate"
)

// A client may make up settings, with a dot in their names, within these bounds.
const (
	mostSettings   = 100
	longestSetting = 4096
)

// settings are the values of a session's, by their names in lower case.
type settings struct {
	values  map[string]string
	initial map[string]string // what RESET brings back
	told    map[string]string // nil until the client has been told any
	changed bool              // since then
}

func (s *settings) replace(values map[string]string) { s.values, s.changed = values, true }

func (s *settings) duration(name string) time.Duration {
	if s.values[name] == "0" {
		return 0
	}
	d, _ := parseDuration(s.values[name]) // it was checked when it was set
	return d
}

// startSettings takes the parameters of a startup message, and the -c NAME=VALUE in its options.
func (s *session) startSettings(parameters map[string]string) error {
	values := map[string]string{}
	for name, setting := range known {
		values[name] = setting.initial
	}
	values["session_authorization"], values["max_connections"] = s.User, strconv.Itoa(s.limits.Connections)
	values["in_hot_standby"] = onOff(s.server.Lake.ReadOnly())
	s.settings.replace(values)
	for _, option := range strings.Fields(strings.ReplaceAll(parameters["options"], `\ `, "\x00")) {
		if name, value, ok := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(option, "-c"), "--"), "="); ok {
			parameters[strings.ReplaceAll(name, "-", "_")] = strings.ReplaceAll(value, "\x00", " ")
		}
	}
	for name, value := range parameters {
		switch name = dialect.Fold(name); {
		case name == "user", name == "database", name == "options", strings.HasPrefix(name, "_pq_."):
		case name == "timezone": // JDBC sends its machine's unasked. It is told UTC
		case name == "replication":
			if wanted, ok := dialect.ParseBool(value); wanted || !ok {
				return sqlstate.NotSupported.Errorf("the server has no replication protocol")
			}
		default:
			if err := s.set(dialect.Set{Name: name, Value: &value}, true); err != nil {
				return err
			}
		}
	}
	s.settings.initial = maps.Clone(values)
	return nil
}

// reportSettings tells the client of the changes that it follows.
func (s *session) reportSettings() {
	if !s.settings.changed {
		return
	}
	for name, setting := range known {
		value := s.settings.values[name]
		if told, ok := s.settings.told[name]; setting.reported && (!ok || told != value) {
			s.send(&pgproto3.ParameterStatus{Name: setting.name, Value: value})
		}
	}
	s.settings.told, s.settings.changed = maps.Clone(s.settings.values), false
}

// setting returns the usual spelling of a setting's name, and its value.
func (s *session) setting(name string) (spelling, value string, _ error) {
	value, ok := s.settings.values[name]
	if !ok {
		return "", "", errUnknownSetting(name)
	} else if name == nowReadOnly {
		value = onOff(s.isReadOnly())
	}
	return cmp.Or(known[name].name, name), value, nil
}

func errUnknownSetting(name string) error {
	return sqlstate.UnknownObject.Errorf("unrecognized configuration parameter %.100q", name)
}

// show returns the columns of SHOW, for a setting that exists or for all.
func (s *session) show(name string) [][]string {
	if _, value, err := s.setting(name); err == nil {
		return [][]string{{value}}
	}
	var names, values []string
	for _, name := range slices.Sorted(maps.Keys(s.settings.values)) {
		spelling, value, _ := s.setting(name)
		names, values = append(names, spelling), append(values, value)
	}
	return [][]string{names, values}
}

func (s *session) settingsJSON() (string, error) {
	all, values := s.show(""), map[string]string{}
	for i, name := range all[0] {
		values[name] = all[1][i]
	}
	text, err := json.Marshal(values)
	return string(text), err
}

// set carries out SET or RESET. Unless it is alone, it is part of a transaction, and undone with that.
func (s *session) set(c dialect.Set, alone bool) error {
	if !alone {
		if err := s.beginImplicit(); err != nil {
			return err
		}
	}
	if c.Name == "" {
		if c.Tag == "RESET" {
			if s.settings.replace(maps.Clone(s.settings.initial)); s.tx != nil {
				s.tx.after = maps.Clone(s.settings.initial)
			}
		}
		return nil
	}
	value, err := s.settings.check(c)
	switch {
	case err != nil:
		return err
	case s.tx == nil && (c.Local || c.Name == nowReadOnly):
		s.warn(errNoBlock("SET LOCAL and SET TRANSACTION"))
	case c.Name == nowReadOnly:
		s.tx.readOnly = value == "on"
	default:
		if s.settings.values[c.Name], s.settings.changed = value, true; s.tx != nil && !c.Local {
			s.tx.after[c.Name] = value
		}
	}
	return nil
}

// check returns the value that a SET gives its setting.
func (s *settings) check(c dialect.Set) (string, error) {
	setting, isKnown := known[c.Name]
	_, isSet := s.values[c.Name]
	switch {
	case !isKnown && !strings.Contains(c.Name, "."):
		return "", errUnknownSetting(c.Name)
	case !isSet && len(s.values) >= len(known)+mostSettings, len(c.Name)+len(*cmp.Or(c.Value, new(""))) > longestSetting:
		return "", sqlstate.LimitExceeded.Errorf("a session has room for %d settings of its own, of %d bytes each", mostSettings, longestSetting)
	case c.Value == nil:
		return s.initial[c.Name], nil
	case strings.Contains(*c.Value, "\x00"):
		return "", sqlstate.BadParameterValue.Errorf("a setting cannot hold a zero byte")
	case !isKnown, *c.Value == s.values[c.Name]:
		return *c.Value, nil
	case setting.take == nil:
		return "", sqlstate.FixedSetting.Errorf("parameter %q cannot be changed", setting.name)
	}
	value, err := setting.take(*c.Value)
	if err != nil {
		return "", fmt.Errorf("%s: %w", setting.name, err)
	}
	return value, nil
}
