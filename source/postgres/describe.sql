-- Describes some tables, and the types of their columns, as one value of JSON. It takes no lock on them.
-- The arguments are an array of the tables' oids, and the mirror's publications.
WITH RECURSIVE tree (root, oid) AS (
    SELECT oid, oid FROM pg_class WHERE oid = ANY (%[1]s)
    UNION ALL
    SELECT root, inhrelid FROM tree JOIN pg_class p ON p.oid = tree.oid AND relkind = 'p' JOIN pg_inherits ON inhparent = p.oid
), keys AS (
    -- The unique index by which the log names each table's rows.
    SELECT indrelid, indexrelid, indisprimary, (indkey::int2[])[0:indnkeyatts - 1] AS numbers
    FROM pg_index JOIN pg_class c ON c.oid = indrelid
    WHERE indrelid IN (SELECT oid FROM tree) AND indisvalid AND indimmediate
      AND CASE relreplident WHEN 'i' THEN indisreplident WHEN 'n' THEN false ELSE indisprimary END
), parts AS (
    SELECT root, json_agg(json_build_object(
        'oid', c.oid::int8, 'file', relfilenode::int8, 'name', c.oid::regclass::text, 'identity', relreplident,
        'attached', (SELECT max(xmin::text) FROM pg_inherits WHERE inhrelid = c.oid AND c.oid <> root),
        'logged', relkind = 'p' OR relkind = 'r' AND relpersistence = 'p',
        'keyed', relkind = 'p' OR relreplident = 'f' OR EXISTS (
            SELECT FROM keys own, keys top WHERE own.indrelid = c.oid AND top.indrelid = root
               AND (own.indexrelid = top.indexrelid OR own.indisprimary AND top.indisprimary
                    OR EXISTS (SELECT FROM pg_inherits WHERE inhrelid = own.indexrelid AND inhparent = top.indexrelid))),
        -- ATTACH PARTITION updates every column's row. One that is as CREATE TABLE wrote it shows that there was no such step.
        'born', c.oid <> root AND EXISTS (
            SELECT FROM pg_attribute a JOIN pg_type t ON t.oid = reltype
            WHERE attrelid = c.oid AND attnum > 0 AND attinhcount > 0 AND a.xmin = t.xmin AND a.cmin = t.cmin)
    ) ORDER BY c.oid) AS parts
    FROM tree JOIN pg_class c ON c.oid = tree.oid GROUP BY root
), missing AS (
    -- The value of a column in the rows that are older than it. Only a table that holds rows has one.
    SELECT root, attname, max(array_to_string(attmissingval, '')) AS value
    FROM tree JOIN pg_attribute ON attrelid = tree.oid AND atthasmissing GROUP BY 1, 2
), columns AS (
    SELECT attrelid, json_agg(json_build_object(
        'number', attnum, 'name', a.attname, 'type', atttypid::int8, 'modifier', atttypmod, 'version', a.xmin::text,
        'declared', format_type(atttypid, atttypmod), 'dimensions', attndims, 'dropped', attisdropped,
        'generated', attgenerated, 'missing', value
    ) ORDER BY attnum) AS columns
    FROM pg_attribute a LEFT JOIN missing m ON root = attrelid AND m.attname = a.attname
    WHERE attrelid = ANY (%[1]s) AND attnum > 0 GROUP BY attrelid
), types (oid) AS (
    SELECT atttypid FROM pg_attribute WHERE attrelid = ANY (%[1]s) AND attnum > 0
    UNION
    SELECT unnest(ARRAY[typbasetype, typelem] || ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0))
    FROM types JOIN pg_type t ON t.oid = types.oid
)
SELECT json_build_object('tables', (
    SELECT json_agg(json_build_object(
        'oid', c.oid::int8, 'schema', nspname, 'name', relname, 'partitioned', relkind = 'p', 'parts', parts, 'columns', columns, 'key', numbers,
        'hasPrimaryKey', EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary),
        'publications', (SELECT json_object_agg(pubname, r.oid::int8) FROM pg_publication_rel r JOIN %[2]s p ON p.oid = prpubid
                         WHERE prrelid = c.oid AND prqual IS NULL AND prattrs IS NULL)
    ) ORDER BY nspname, relname)
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace JOIN parts ON root = c.oid JOIN columns ON attrelid = c.oid
    LEFT JOIN keys ON indrelid = c.oid
), 'types', (
    SELECT json_object_agg(t.oid, json_build_object(
        'kind', typtype, 'base', typbasetype::int8, 'modifier', typtypmod, 'dimensions', typndims,
        'element', CASE WHEN typoutput = 'array_out'::regproc THEN typelem::int8 END,
        'fields', CASE WHEN typtype = 'c' THEN ARRAY(SELECT atttypid::int8 FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0 ORDER BY attnum) END,
        'labels', CASE WHEN typtype = 'e' THEN ARRAY(SELECT oid || ' ' || enumlabel FROM pg_enum WHERE enumtypid = t.oid ORDER BY oid) END))
    FROM types JOIN pg_type t ON t.oid = types.oid
))
