-- The relations of pg_catalog and information_schema. A TABLE has no rows: a lake has nothing of its kind.
--
-- Names that start with _ are no client's, so that a function's subquery never captures a name in its arguments. The server
-- defines _lake(), _sizes(), _settings() and _types(), which are JSON, and _user(), _writes(), _database() and _pid().
-- The first three are parameters, and so NULL while a statement is described.

-- A table has an OID of its own, and the next ones for its key's index and constraint.
CREATE VIEW _tables AS
SELECT oid AS _oid, name AS _name, quote_ident(name) AS _quoted, kind AS _kind, query AS _query, key AS _key, columns AS _columns,
    name || '_pkey' AS _index, list_transform(key, lambda _at: columns[_at].quoted) AS _keynames
FROM (SELECT unnest(from_json(coalesce(_lake()::VARCHAR, '[]'), '[{"oid": "BIGINT", "name": "VARCHAR", "kind": "VARCHAR", "query": "VARCHAR", "key": "INTEGER[]",
    "columns": [{"name": "VARCHAR", "quoted": "VARCHAR", "number": "INTEGER", "type": "BIGINT", "modifier": "INTEGER", "required": "BOOLEAN",
    "initial": "VARCHAR"}]}]'), max_depth := 2));

CREATE VIEW _keyed AS SELECT * FROM _tables WHERE len(_key) > 0;

CREATE VIEW _fields AS
SELECT _oid, _name AS _table, _kind, _key, _c.name AS _column, _c.number AS _number, _c.type AS _type, _c.modifier AS _modifier,
    _c.required AS _required, _c.initial AS _initial
FROM (SELECT _oid, _name, _kind, _key, unnest(_columns) AS _c FROM _tables);

CREATE VIEW _types AS
SELECT oid AS _typid, name AS _typname, spelling AS _spelling, size AS _size, category AS _category, element AS _element, list AS _list
FROM (SELECT unnest(from_json(_types(), '[{"oid": "BIGINT", "name": "VARCHAR", "spelling": "VARCHAR", "size": "INTEGER",
    "category": "VARCHAR", "element": "BIGINT", "list": "BIGINT"}]'), max_depth := 2));

CREATE VIEW _settings AS SELECT _e.key AS _name, _e.value AS _value FROM (SELECT unnest(map_entries(coalesce(_settings()::VARCHAR, '{}')::JSON::MAP(VARCHAR, VARCHAR))) AS _e);

CREATE VIEW _sizes AS SELECT _e.key AS _oid, _e.value AS _bytes FROM (SELECT unnest(map_entries(coalesce(_sizes()::VARCHAR, '{}')::JSON::MAP(BIGINT, BIGINT))) AS _e);

CREATE VIEW _schemas AS SELECT * FROM (VALUES (11::BIGINT, 'pg_catalog'), (2200, 'public'), (13000, 'information_schema')) _s(_oid, _name);

-- All that a regclass can name. pg_class leaves out the catalog's own.
CREATE VIEW _classes AS
SELECT _oid, _name, _quoted FROM _tables
UNION ALL SELECT _oid + 1, _index, quote_ident(_index) FROM _keyed
UNION ALL SELECT _oid, _name, _name FROM (VALUES (1247, 'pg_type'), (1249, 'pg_attribute'), (1255, 'pg_proc'), (1259, 'pg_class'),
    (1262, 'pg_database'), (2604, 'pg_attrdef'), (2606, 'pg_constraint'), (2615, 'pg_namespace'), (2618, 'pg_rewrite'),
    (2620, 'pg_trigger'), (3079, 'pg_extension')) _s(_oid, _name);

CREATE VIEW pg_namespace AS SELECT _oid AS oid, _name AS nspname, 10::BIGINT AS nspowner, NULL::VARCHAR[] AS nspacl FROM _schemas;

CREATE VIEW pg_class AS
SELECT _oid AS oid, _name AS relname, 2200::BIGINT AS relnamespace, 0::BIGINT AS reltype, 0::BIGINT AS reloftype, 10::BIGINT AS relowner,
    (CASE _kind WHEN 'v' THEN 0 WHEN 'i' THEN 403 ELSE 2 END)::BIGINT AS relam, _oid AS relfilenode, 0::BIGINT AS reltablespace,
    0 AS relpages, -1::FLOAT AS reltuples, 0 AS relallvisible, 0::BIGINT AS reltoastrelid, _indexed AS relhasindex, false AS relisshared,
    'p' AS relpersistence, _kind AS relkind, _count::INTEGER AS relnatts, 0 AS relchecks, false AS relhasrules, false AS relhastriggers,
    false AS relhassubclass, false AS relrowsecurity, false AS relforcerowsecurity, true AS relispopulated, 'd' AS relreplident,
    false AS relispartition, false AS relhasoids, NULL::VARCHAR[] AS relacl, NULL::VARCHAR[] AS reloptions, NULL::VARCHAR AS relpartbound
FROM (SELECT _oid, _name, _kind, len(_key) > 0 AS _indexed, len(_columns) AS _count FROM _tables
    UNION ALL SELECT _oid + 1, _index, 'i', false, len(_key) FROM _keyed);

CREATE VIEW pg_attribute AS
SELECT _oid AS attrelid, _column AS attname, _type AS atttypid, _size AS attlen, _number AS attnum, _modifier AS atttypmod,
    (_category = 'A')::INTEGER AS attndims, _size BETWEEN 1 AND 8 AS attbyval, 'i' AS attalign,
    CASE WHEN _size < 0 THEN 'x' ELSE 'p' END AS attstorage, '' AS attcompression, _required AS attnotnull, _initial IS NOT NULL AS atthasdef,
    false AS atthasmissing, '' AS attidentity, '' AS attgenerated, false AS attisdropped, true AS attislocal, 0 AS attinhcount,
    0::BIGINT AS attcollation, NULL::INTEGER AS attstattarget, NULL::VARCHAR[] AS attacl, NULL::VARCHAR[] AS attoptions,
    NULL::VARCHAR[] AS attfdwoptions
FROM (SELECT _oid, _column, _type, _number, _modifier, _required, _initial FROM _fields
    UNION ALL SELECT _oid + 1, _column, _type, list_position(_key, _number), _modifier, false, NULL FROM _fields WHERE _number IN _key)
JOIN _types ON _typid = _type ORDER BY attrelid, attnum;

CREATE VIEW pg_attrdef AS
SELECT _oid + 3 AS oid, _oid AS adrelid, _number AS adnum, _initial AS adbin FROM _fields WHERE _initial IS NOT NULL;

CREATE VIEW pg_type AS
SELECT _typid AS oid, _typname AS typname, 11::BIGINT AS typnamespace, 10::BIGINT AS typowner, _size AS typlen, _size BETWEEN 1 AND 8 AS typbyval,
    'b' AS typtype, _category AS typcategory, false AS typispreferred, true AS typisdefined, ',' AS typdelim, 0::BIGINT AS typrelid,
    _element AS typelem, _list AS typarray, _prefix || 'in' AS typinput, _prefix || 'out' AS typoutput, _prefix || 'recv' AS typreceive,
    _prefix || 'send' AS typsend, 'i' AS typalign, CASE WHEN _size < 0 THEN 'x' ELSE 'p' END AS typstorage, false AS typnotnull,
    0::BIGINT AS typbasetype, -1 AS typtypmod, 0 AS typndims, 0::BIGINT AS typcollation, NULL::VARCHAR AS typdefault, NULL::VARCHAR[] AS typacl
FROM (SELECT *, CASE WHEN _element > 0 THEN 'array_' WHEN _category IN ('D', 'T') OR _typname IN ('numeric', 'uuid', 'json', 'jsonb') THEN _typname || '_'
    ELSE _typname END AS _prefix FROM _types);

CREATE VIEW pg_index AS
SELECT _oid + 1 AS indexrelid, _oid AS indrelid, len(_key)::INTEGER AS indnatts, len(_key)::INTEGER AS indnkeyatts, true AS indisunique,
    false AS indnullsnotdistinct, true AS indisprimary, false AS indisexclusion, true AS indimmediate, false AS indisclustered,
    true AS indisvalid, true AS indisready, true AS indislive, false AS indisreplident, _key AS indkey, _zeros::BIGINT[] AS indcollation,
    _zeros::BIGINT[] AS indclass, _zeros AS indoption, NULL::VARCHAR AS indexprs, NULL::VARCHAR AS indpred
FROM (SELECT *, list_transform(_key, lambda _at: 0) AS _zeros FROM _keyed);

CREATE VIEW pg_constraint AS
SELECT _oid + 2 AS oid, _index AS conname, 2200::BIGINT AS connamespace, 'p' AS contype, false AS condeferrable, false AS condeferred,
    true AS convalidated, _oid AS conrelid, 0::BIGINT AS contypid, _oid + 1 AS conindid, 0::BIGINT AS conparentid, 0::BIGINT AS confrelid,
    ' ' AS confupdtype, ' ' AS confdeltype, ' ' AS confmatchtype, true AS conislocal, 0 AS coninhcount, true AS connoinherit,
    _key AS conkey, NULL::INTEGER[] AS confkey, NULL::BIGINT[] AS conexclop, NULL::VARCHAR AS conbin
FROM _keyed;

CREATE VIEW pg_database AS
SELECT 1::BIGINT AS oid, _database() AS datname, 10::BIGINT AS datdba, 6 AS encoding, 'c' AS datlocprovider, false AS datistemplate,
    true AS datallowconn, -1 AS datconnlimit, 1663::BIGINT AS dattablespace, 'C' AS datcollate, 'C' AS datctype, NULL::VARCHAR AS datlocale,
    NULL::VARCHAR AS daticulocale, NULL::VARCHAR AS daticurules, NULL::VARCHAR AS datcollversion, NULL::VARCHAR[] AS datacl;

-- A session sees no user and no session but its own.
CREATE VIEW pg_roles AS
SELECT 10::BIGINT AS oid, _user() AS rolname, false AS rolsuper, true AS rolinherit, false AS rolcreaterole, false AS rolcreatedb,
    true AS rolcanlogin, false AS rolreplication, -1 AS rolconnlimit, '********' AS rolpassword, NULL::TIMESTAMPTZ AS rolvaliduntil,
    false AS rolbypassrls, NULL::VARCHAR[] AS rolconfig;

CREATE VIEW pg_user AS
SELECT rolname AS usename, oid AS usesysid, false AS usecreatedb, false AS usesuper, false AS userepl, false AS usebypassrls,
    rolpassword AS passwd, rolvaliduntil AS valuntil, rolconfig AS useconfig
FROM pg_roles;

CREATE VIEW pg_stat_activity AS
SELECT _database() AS datname, _pid() AS pid, _user() AS usename, current_setting('application_name') AS application_name, 'active' AS state;

CREATE VIEW pg_am AS SELECT * FROM (VALUES (2::BIGINT, 'heap', 't'), (403, 'btree', 'i')) _s(oid, amname, amtype);

CREATE VIEW pg_tablespace AS
SELECT 1663::BIGINT AS oid, 'pg_default' AS spcname, 10::BIGINT AS spcowner, NULL::VARCHAR[] AS spcacl, NULL::VARCHAR[] AS spcoptions;

CREATE VIEW pg_settings AS
SELECT _name AS name, _value AS setting, NULL::VARCHAR AS unit, '' AS category, '' AS short_desc, 'user' AS context, 'string' AS vartype,
    'session' AS source, _value AS reset_val
FROM _settings;

CREATE VIEW pg_tables AS
SELECT 'public' AS schemaname, _name AS tablename, _user() AS tableowner, NULL::VARCHAR AS tablespace, len(_key) > 0 AS hasindexes,
    false AS hasrules, false AS hastriggers, false AS rowsecurity
FROM _tables WHERE _kind = 'r';

CREATE VIEW pg_views AS
SELECT 'public' AS schemaname, _name AS viewname, _user() AS viewowner, _query AS definition FROM _tables WHERE _kind = 'v';

CREATE VIEW pg_matviews AS
SELECT 'public' AS schemaname, _name AS matviewname, _user() AS matviewowner, NULL::VARCHAR AS tablespace, len(_key) > 0 AS hasindexes,
    true AS ispopulated, _query AS definition
FROM _tables WHERE _kind = 'm';

CREATE VIEW pg_indexes AS
SELECT 'public' AS schemaname, _name AS tablename, _index AS indexname, NULL::VARCHAR AS tablespace, _indexdef() AS indexdef FROM _keyed;

-- tarn keeps no such statistics, and tools list tables by these views.
CREATE VIEW pg_stat_user_tables AS
SELECT _oid AS relid, 'public' AS schemaname, _name AS relname, NULL::BIGINT AS n_live_tup, NULL::BIGINT AS n_dead_tup FROM _tables WHERE _kind <> 'v';
CREATE VIEW pg_statio_user_tables AS SELECT relid, schemaname, relname FROM pg_stat_user_tables;
CREATE VIEW pg_statio_all_tables AS SELECT * FROM pg_statio_user_tables;

CREATE TABLE pg_auth_members (oid BIGINT, roleid BIGINT, member BIGINT, grantor BIGINT, admin_option BOOLEAN, inherit_option BOOLEAN, set_option BOOLEAN);
CREATE TABLE pg_collation (oid BIGINT, collname VARCHAR, collnamespace BIGINT, collowner BIGINT, collprovider VARCHAR, collisdeterministic BOOLEAN,
    collencoding INTEGER, collcollate VARCHAR, collctype VARCHAR, colllocale VARCHAR, collicurules VARCHAR);
CREATE TABLE pg_depend (classid BIGINT, objid BIGINT, objsubid INTEGER, refclassid BIGINT, refobjid BIGINT, refobjsubid INTEGER, deptype VARCHAR);
CREATE TABLE pg_description (objoid BIGINT, classoid BIGINT, objsubid INTEGER, description VARCHAR);
CREATE TABLE pg_shdescription (objoid BIGINT, classoid BIGINT, description VARCHAR);
CREATE TABLE pg_enum (oid BIGINT, enumtypid BIGINT, enumsortorder FLOAT, enumlabel VARCHAR);
CREATE TABLE pg_extension (oid BIGINT, extname VARCHAR, extowner BIGINT, extnamespace BIGINT, extrelocatable BOOLEAN, extversion VARCHAR);
CREATE TABLE pg_available_extensions (name VARCHAR, default_version VARCHAR, installed_version VARCHAR, comment VARCHAR);
CREATE TABLE pg_foreign_server (oid BIGINT, srvname VARCHAR, srvowner BIGINT, srvfdw BIGINT, srvoptions VARCHAR[]);
CREATE TABLE pg_foreign_table (ftrelid BIGINT, ftserver BIGINT, ftoptions VARCHAR[]);
CREATE TABLE pg_inherits (inhrelid BIGINT, inhparent BIGINT, inhseqno INTEGER, inhdetachpending BOOLEAN);
CREATE TABLE pg_language (oid BIGINT, lanname VARCHAR, lanowner BIGINT, lanispl BOOLEAN, lanpltrusted BOOLEAN);
CREATE TABLE pg_opclass (oid BIGINT, opcmethod BIGINT, opcname VARCHAR, opcnamespace BIGINT, opcintype BIGINT, opcdefault BOOLEAN);
CREATE TABLE pg_partitioned_table (partrelid BIGINT, partstrat VARCHAR, partnatts INTEGER, partdefid BIGINT, partattrs INTEGER[], partexprs VARCHAR);
CREATE TABLE pg_policy (oid BIGINT, polname VARCHAR, polrelid BIGINT, polcmd VARCHAR, polpermissive BOOLEAN, polroles BIGINT[], polqual VARCHAR,
    polwithcheck VARCHAR);
CREATE TABLE pg_proc (oid BIGINT, proname VARCHAR, pronamespace BIGINT, proowner BIGINT, prolang BIGINT, prokind VARCHAR, prosecdef BOOLEAN,
    proleakproof BOOLEAN, proisstrict BOOLEAN, proretset BOOLEAN, provolatile VARCHAR, proparallel VARCHAR, pronargs INTEGER, prorettype BIGINT,
    proargtypes BIGINT[], proallargtypes BIGINT[], proargmodes VARCHAR[], proargnames VARCHAR[], proargdefaults VARCHAR, prosrc VARCHAR, proacl VARCHAR[]);
CREATE TABLE pg_publication (oid BIGINT, pubname VARCHAR, pubowner BIGINT, puballtables BOOLEAN, pubinsert BOOLEAN, pubupdate BOOLEAN,
    pubdelete BOOLEAN, pubtruncate BOOLEAN, pubviaroot BOOLEAN);
CREATE TABLE pg_publication_namespace (oid BIGINT, pnpubid BIGINT, pnnspid BIGINT);
CREATE TABLE pg_publication_rel (oid BIGINT, prpubid BIGINT, prrelid BIGINT, prqual VARCHAR, prattrs INTEGER[]);
CREATE TABLE pg_range (rngtypid BIGINT, rngsubtype BIGINT, rngmultitypid BIGINT, rngcollation BIGINT);
CREATE TABLE pg_rewrite (oid BIGINT, rulename VARCHAR, ev_class BIGINT, ev_type VARCHAR, ev_enabled VARCHAR, is_instead BOOLEAN);
CREATE TABLE pg_sequence (seqrelid BIGINT, seqtypid BIGINT, seqstart BIGINT, seqincrement BIGINT, seqmax BIGINT, seqmin BIGINT, seqcache BIGINT,
    seqcycle BOOLEAN);
CREATE TABLE pg_sequences (schemaname VARCHAR, sequencename VARCHAR, sequenceowner VARCHAR, last_value BIGINT);
CREATE TABLE pg_statistic_ext (oid BIGINT, stxrelid BIGINT, stxname VARCHAR, stxnamespace BIGINT, stxkeys INTEGER[], stxstattarget INTEGER, stxkind VARCHAR[]);
CREATE TABLE pg_trigger (oid BIGINT, tgrelid BIGINT, tgparentid BIGINT, tgname VARCHAR, tgfoid BIGINT, tgtype INTEGER, tgenabled VARCHAR,
    tgisinternal BOOLEAN, tgconstraint BIGINT);

CREATE VIEW information_schema.schemata AS SELECT _database() AS catalog_name, _name AS schema_name, _user() AS schema_owner FROM _schemas;

-- Unlike PostgreSQL's, these list materialized views too, or many tools would never show them.
CREATE VIEW information_schema.tables AS
SELECT _database() AS table_catalog, 'public' AS table_schema, _name AS table_name,
    CASE _kind WHEN 'r' THEN 'BASE TABLE' ELSE 'VIEW' END AS table_type, NULL::VARCHAR AS self_referencing_column_name,
    NULL::VARCHAR AS reference_generation, NULL::VARCHAR AS user_defined_type_catalog, NULL::VARCHAR AS user_defined_type_schema,
    NULL::VARCHAR AS user_defined_type_name, _yes(_kind = 'r') AS is_insertable_into, 'NO' AS is_typed, NULL::VARCHAR AS commit_action
FROM _tables;

CREATE VIEW information_schema.views AS
SELECT _database() AS table_catalog, 'public' AS table_schema, _name AS table_name, _query AS view_definition, 'NONE' AS check_option,
    'NO' AS is_updatable, 'NO' AS is_insertable_into
FROM _tables WHERE _kind <> 'r';

CREATE VIEW information_schema.columns AS
SELECT _database() AS table_catalog, 'public' AS table_schema, _table AS table_name, _column AS column_name, _number AS ordinal_position,
    _initial AS column_default, _yes(NOT _required) AS is_nullable, CASE _category WHEN 'A' THEN 'ARRAY' ELSE _spelling END AS data_type,
    NULL::INTEGER AS character_maximum_length, NULL::INTEGER AS character_octet_length,
    _pg_numeric_precision(_type, _modifier) AS numeric_precision,
    CASE WHEN _typname = 'numeric' THEN 10 WHEN _category = 'N' THEN 2 END AS numeric_precision_radix,
    _pg_numeric_scale(_type, _modifier) AS numeric_scale,
    CASE WHEN _typname = 'date' THEN 0 WHEN _category = 'D' THEN 6 END AS datetime_precision, NULL::VARCHAR AS interval_type,
    NULL::INTEGER AS interval_precision, NULL::VARCHAR AS character_set_catalog, NULL::VARCHAR AS character_set_schema,
    NULL::VARCHAR AS character_set_name, NULL::VARCHAR AS collation_catalog, NULL::VARCHAR AS collation_schema, NULL::VARCHAR AS collation_name,
    NULL::VARCHAR AS domain_catalog, NULL::VARCHAR AS domain_schema, NULL::VARCHAR AS domain_name, _database() AS udt_catalog,
    'pg_catalog' AS udt_schema, _typname AS udt_name, _number::VARCHAR AS dtd_identifier, 'NO' AS is_self_referencing, 'NO' AS is_identity,
    NULL::VARCHAR AS identity_generation, NULL::VARCHAR AS identity_start, NULL::VARCHAR AS identity_increment,
    NULL::VARCHAR AS identity_maximum, NULL::VARCHAR AS identity_minimum, 'NO' AS identity_cycle, 'NEVER' AS is_generated,
    NULL::VARCHAR AS generation_expression, _yes(_kind = 'r') AS is_updatable
FROM _fields JOIN _types ON _typid = _type ORDER BY _table, _number;

CREATE VIEW information_schema.table_constraints AS
SELECT _database() AS constraint_catalog, 'public' AS constraint_schema, _index AS constraint_name, _database() AS table_catalog,
    'public' AS table_schema, _name AS table_name, 'PRIMARY KEY' AS constraint_type, 'NO' AS is_deferrable, 'NO' AS initially_deferred,
    'YES' AS enforced
FROM _keyed;

CREATE VIEW information_schema.key_column_usage AS
SELECT _database() AS constraint_catalog, 'public' AS constraint_schema, _table || '_pkey' AS constraint_name, _database() AS table_catalog,
    'public' AS table_schema, _table AS table_name, _column AS column_name, list_position(_key, _number) AS ordinal_position,
    NULL::INTEGER AS position_in_unique_constraint
FROM _fields WHERE _number IN _key ORDER BY table_name, ordinal_position;

CREATE VIEW information_schema.constraint_column_usage AS
SELECT table_catalog, table_schema, table_name, column_name, constraint_catalog, constraint_schema, constraint_name
FROM information_schema.key_column_usage;

CREATE VIEW information_schema.table_privileges AS
SELECT _user() AS grantor, _user() AS grantee, _database() AS table_catalog, 'public' AS table_schema, _name AS table_name,
    _what AS privilege_type, 'NO' AS is_grantable, 'NO' AS with_hierarchy
FROM _tables, (VALUES ('SELECT'), ('INSERT'), ('UPDATE'), ('DELETE')) _s(_what) WHERE _what = 'SELECT' OR _writes() AND _kind = 'r';
CREATE VIEW information_schema.role_table_grants AS SELECT * FROM information_schema.table_privileges;

CREATE VIEW information_schema.character_sets AS SELECT 'UTF8' AS character_set_name, 'UCS' AS character_repertoire, 'UTF8' AS form_of_use;

CREATE TABLE information_schema.referential_constraints (constraint_catalog VARCHAR, constraint_schema VARCHAR, constraint_name VARCHAR,
    unique_constraint_catalog VARCHAR, unique_constraint_schema VARCHAR, unique_constraint_name VARCHAR, match_option VARCHAR,
    update_rule VARCHAR, delete_rule VARCHAR);
CREATE TABLE information_schema.check_constraints (constraint_catalog VARCHAR, constraint_schema VARCHAR, constraint_name VARCHAR, check_clause VARCHAR);
CREATE TABLE information_schema.routines (specific_catalog VARCHAR, specific_schema VARCHAR, specific_name VARCHAR, routine_catalog VARCHAR,
    routine_schema VARCHAR, routine_name VARCHAR, routine_type VARCHAR, data_type VARCHAR, routine_definition VARCHAR);
CREATE TABLE information_schema.sequences (sequence_catalog VARCHAR, sequence_schema VARCHAR, sequence_name VARCHAR, data_type VARCHAR);
CREATE TABLE information_schema.triggers (trigger_catalog VARCHAR, trigger_schema VARCHAR, trigger_name VARCHAR, event_manipulation VARCHAR,
    event_object_schema VARCHAR, event_object_table VARCHAR, action_statement VARCHAR);
