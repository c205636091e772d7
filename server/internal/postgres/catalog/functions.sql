-- PostgreSQL's functions that DuckDB lacks, or that would speak of DuckDB's own catalog. A call takes the definition with the
-- most parameters that it has arguments for, and drops the rest of those.

CREATE MACRO version() AS 'PostgreSQL ' || _version() || ', 64-bit';
CREATE MACRO current_user() AS _user();
CREATE MACRO session_user() AS _user();
CREATE MACRO current_role() AS _user();
CREATE MACRO pg_get_userbyid() AS _user();
CREATE MACRO current_database() AS _database();
CREATE MACRO current_catalog() AS _database();
CREATE MACRO current_schema() AS 'public';
CREATE MACRO current_schemas(implicit) AS CASE WHEN implicit THEN ['pg_catalog', 'public'] ELSE ['public'] END;
CREATE MACRO pg_backend_pid() AS _pid();
CREATE MACRO pg_client_encoding() AS 'UTF8';
CREATE MACRO getdatabaseencoding() AS 'UTF8';
CREATE MACRO pg_encoding_to_char() AS 'UTF8';
CREATE MACRO pg_is_in_recovery() AS current_setting('in_hot_standby') = 'on';
CREATE MACRO current_setting(name, optional) AS SELECT _value FROM _settings WHERE lower(_name) = lower(name);
CREATE MACRO current_setting(name) AS coalesce(current_setting(name, true), error('unrecognized configuration parameter "' || name || '"'));
-- A session carries out SELECT set_config(…) itself, if that is the whole query and has only constants.
CREATE MACRO set_config(name, value) AS
    CASE WHEN current_setting(name, true) = value THEN value::VARCHAR ELSE error('within a query, set_config changes nothing; use SET') END;

-- A cast to regclass, regtype or regnamespace is a call of _TYPE_oid or _TYPE_name, both of which take a name or an OID.
CREATE MACRO _unqualified(x) AS regexp_replace(x::VARCHAR, '^"?(public|pg_catalog)"?\.', '');
CREATE MACRO to_regclass(x) AS
    SELECT arg_min(_oid, _quoted <> _unqualified(x)) FROM _classes
    WHERE _unqualified(x) IN (_oid::VARCHAR, '"' || replace(_name, '"', '""') || '"') OR lower(_unqualified(x)) = lower(_name);
CREATE MACRO to_regtype(x) AS
    SELECT min(_typid) FROM _types WHERE lower(_unqualified(x)) IN (_typid::VARCHAR, _typname, _spelling) OR x::VARCHAR = 'int' AND _typname = 'int4';
CREATE MACRO to_regnamespace(x) AS SELECT _oid FROM _schemas WHERE trim(x::VARCHAR, '"') IN (_oid::VARCHAR, _name);
CREATE MACRO _found(oid, kind, x) AS coalesce(oid, TRY_CAST(x AS BIGINT), error(kind || ' "' || x || '" does not exist'));
CREATE MACRO _regclass_oid(x) AS _found(to_regclass(x), 'relation', x);
CREATE MACRO _regtype_oid(x) AS CASE WHEN _unqualified(x) IN ('trigger', 'cstring', 'internal') THEN 0 ELSE _found(to_regtype(x), 'type', x) END;
CREATE MACRO _regnamespace_oid(x) AS _found(to_regnamespace(x), 'schema', x);
CREATE MACRO _regclass_name(x) AS coalesce((SELECT _quoted FROM _classes WHERE _oid::VARCHAR = x::VARCHAR), _unqualified(x));
CREATE MACRO _regtype_name(x) AS coalesce((SELECT min(_spelling) FROM _types WHERE x::VARCHAR IN (_typid::VARCHAR, _typname)), x::VARCHAR);
CREATE MACRO _regnamespace_name(x) AS coalesce((SELECT _name FROM _schemas WHERE _oid::VARCHAR = x::VARCHAR), x::VARCHAR);

CREATE MACRO format_type(type, modifier) AS
    replace((SELECT _spelling FROM _types WHERE _typid = type), 'numeric',
        CASE WHEN modifier >= 4 THEN 'numeric(' || ((modifier - 4) // 65536) || ',' || ((modifier - 4) % 65536) || ')' ELSE 'numeric' END);
CREATE MACRO _pg_numeric_precision(type, modifier) AS
    CASE type WHEN 23 THEN 32 WHEN 20 THEN 64 WHEN 700 THEN 24 WHEN 701 THEN 53 WHEN 1700 THEN (modifier - 4) // 65536 END;
CREATE MACRO _pg_numeric_scale(type, modifier) AS CASE type WHEN 23 THEN 0 WHEN 20 THEN 0 WHEN 1700 THEN (modifier - 4) % 65536 END;
CREATE MACRO _pg_char_max_length() AS NULL::INTEGER;
CREATE MACRO _pg_expandarray(list) AS unnest(list_transform(list, lambda _x, _n: {x: _x, n: _n::INTEGER}));
CREATE MACRO _yes(condition) AS CASE WHEN condition THEN 'YES' ELSE 'NO' END;

CREATE MACRO pg_get_expr(expression) AS expression::VARCHAR;
CREATE MACRO pg_get_viewdef(view) AS SELECT _query FROM _tables WHERE _unqualified(view) IN (_oid::VARCHAR, _quoted, _name);
CREATE MACRO pg_get_constraintdef(oid) AS SELECT 'PRIMARY KEY (' || array_to_string(_keynames, ', ') || ')' FROM _keyed WHERE _oid + 2 = oid;
CREATE MACRO _indexdef() AS
    'CREATE UNIQUE INDEX ' || quote_ident(_index) || ' ON public.' || _quoted || ' USING btree (' || array_to_string(_keynames, ', ') || ')';
CREATE MACRO pg_get_indexdef(index) AS SELECT _indexdef() FROM _keyed WHERE _oid + 1 = index;
CREATE MACRO pg_get_indexdef(index, place) AS
    (SELECT list_prepend(_indexdef(), _keynames) FROM _keyed WHERE _oid + 1 = index)[place + 1];
CREATE MACRO pg_get_keywords() AS SELECT unnest(['anti', 'asof', 'lambda', 'pivot', 'positional', 'qualify', 'semi', 'summarize', 'unpivot']) AS word;

CREATE MACRO pg_table_size(x) AS coalesce((SELECT _bytes FROM _sizes JOIN _classes USING (_oid) WHERE _unqualified(x) IN (_oid::VARCHAR, _quoted, _name)), 0);
CREATE MACRO pg_relation_size(x) AS pg_table_size(x);
CREATE MACRO pg_total_relation_size(x) AS pg_table_size(x);
CREATE MACRO pg_indexes_size() AS 0::BIGINT;
CREATE MACRO pg_database_size() AS SELECT coalesce(sum(_bytes), 0)::BIGINT FROM _sizes;

-- Every user reads every table.
CREATE MACRO _may(what) AS _writes() OR regexp_matches(lower(what), 'select|usage|connect');
CREATE MACRO has_table_privilege(object, what) AS _may(what);
CREATE MACRO has_table_privilege(who, object, what) AS _may(what);
CREATE MACRO has_any_column_privilege(object, what) AS _may(what);
CREATE MACRO has_any_column_privilege(who, object, what) AS _may(what);
CREATE MACRO has_column_privilege(object, name, what) AS _may(what);
CREATE MACRO has_column_privilege(who, object, name, what) AS _may(what);
CREATE MACRO has_schema_privilege(object, what) AS _may(what);
CREATE MACRO has_schema_privilege(who, object, what) AS _may(what);
CREATE MACRO has_database_privilege(object, what) AS _may(what);
CREATE MACRO has_database_privilege(who, object, what) AS _may(what);
CREATE MACRO has_function_privilege() AS true;
CREATE MACRO has_type_privilege() AS true;
CREATE MACRO pg_has_role() AS true;
CREATE MACRO pg_table_is_visible() AS true;
CREATE MACRO pg_type_is_visible() AS true;
CREATE MACRO pg_function_is_visible() AS true;
CREATE MACRO pg_collation_is_visible() AS true;

-- A lake has none of what these speak of.
CREATE MACRO obj_description() AS NULL::VARCHAR;
CREATE MACRO col_description() AS NULL::VARCHAR;
CREATE MACRO shobj_description() AS NULL::VARCHAR;
CREATE MACRO pg_get_serial_sequence() AS NULL::VARCHAR;
CREATE MACRO pg_get_partkeydef() AS NULL::VARCHAR;
CREATE MACRO pg_get_ruledef() AS NULL::VARCHAR;
CREATE MACRO pg_get_triggerdef() AS NULL::VARCHAR;
CREATE MACRO pg_get_function_result() AS NULL::VARCHAR;
CREATE MACRO pg_get_function_arguments() AS NULL::VARCHAR;
CREATE MACRO pg_get_function_identity_arguments() AS NULL::VARCHAR;
CREATE MACRO pg_get_statisticsobjdef_columns() AS NULL::VARCHAR;
CREATE MACRO pg_available_extensions() AS SELECT name, default_version, comment FROM pg_available_extensions;
CREATE MACRO pg_tablespace_location() AS '';
CREATE MACRO pg_partition_ancestors() AS NULL::BIGINT;
CREATE MACRO pg_relation_is_publishable() AS false;
CREATE MACRO pg_advisory_unlock_all() AS '';
CREATE MACRO pg_stat_get_live_tuples() AS NULL::BIGINT;

CREATE MACRO quote_ident(name) AS
    CASE WHEN regexp_full_match(name, '[a-z_][a-z0-9_]*') THEN name ELSE '"' || replace(name, '"', '""') || '"' END;
CREATE MACRO quote_literal(x) AS '''' || replace(x::VARCHAR, '''', '''''') || '''';
CREATE MACRO date_bin(stride, source, origin) AS time_bucket(stride::INTERVAL, source, cast_to_type(origin, source));
CREATE MACRO string_to_array(text, separator) AS string_split(text, separator);
CREATE MACRO array_upper(list) AS nullif(len(list), 0)::INTEGER;
CREATE MACRO array_lower(list) AS CASE WHEN len(list) > 0 THEN 1 END;
CREATE MACRO array_remove(list, x) AS list_filter(list, lambda _e: _e IS DISTINCT FROM x);
