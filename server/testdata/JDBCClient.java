import java.math.BigDecimal;
import java.sql.*;

/** Uses a server through PostgreSQL's JDBC driver, and prints what it finds. */
public class JDBCClient {
    static void print(String what, ResultSet rows, String... columns) throws SQLException {
        StringBuilder line = new StringBuilder(what + ":");
        while (rows.next()) {
            for (int i = 0; i < columns.length; i++) line.append(i == 0 ? " " : "|").append(rows.getString(columns[i]));
        }
        System.out.println(line);
    }

    public static void main(String[] args) throws Exception {
        try (Connection conn = DriverManager.getConnection(args[0], "ann", "secret")) {
            DatabaseMetaData meta = conn.getMetaData();
            System.out.println(meta.getDatabaseMajorVersion() + " " + conn.getSchema() + " " + conn.getTransactionIsolation() + " " + conn.isValid(60)
                + " " + meta.getMaxTableNameLength() + " " + meta.getSQLKeywords().contains("pivot") + " " + meta.getTypeInfo().next());
            print("catalogs", meta.getCatalogs(), "TABLE_CAT");
            print("schemas", meta.getSchemas(), "TABLE_SCHEM");
            print("tables", meta.getTables(null, "public", "%", new String[] {"TABLE", "VIEW"}), "TABLE_NAME", "TABLE_TYPE");
            print("columns", meta.getColumns(null, null, "orders", "%"), "COLUMN_NAME", "TYPE_NAME", "DATA_TYPE", "DECIMAL_DIGITS", "IS_NULLABLE", "COLUMN_DEF");
            print("key", meta.getPrimaryKeys(null, "public", "orders"), "COLUMN_NAME", "KEY_SEQ", "PK_NAME");
            print("indexes", meta.getIndexInfo(null, "public", "orders", false, false), "INDEX_NAME", "COLUMN_NAME");
            print("identifier", meta.getBestRowIdentifier(null, "public", "orders", 0, false), "COLUMN_NAME");
            print("foreign keys", meta.getImportedKeys(null, "public", "orders"), "FK_NAME");
            print("functions", meta.getFunctions(null, "public", "%"), "FUNCTION_NAME");
            print("procedures", meta.getProcedures(null, "public", "%"), "PROCEDURE_NAME");
            print("types", meta.getUDTs(null, "public", "%", null), "TYPE_NAME");
            System.out.println("privileges: " + meta.getTablePrivileges(null, "public", "log").next());

            conn.setAutoCommit(false);
            PreparedStatement insert = conn.prepareStatement("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?)");
            for (int id = 2; id < 10; id++) {
                insert.setDate(1, Date.valueOf("2024-03-02"));
                insert.setLong(2, id);
                insert.setBigDecimal(3, new BigDecimal(id + ".25"));
                insert.setNull(4, Types.VARCHAR);
                insert.setArray(5, conn.createArrayOf("text", new String[] {"x", null}));
                insert.setTimestamp(6, new Timestamp(1709287200000L));
                insert.addBatch();
            }
            System.out.println("batch: " + java.util.Arrays.toString(insert.executeBatch()));
            conn.commit();

            PreparedStatement byKey = conn.prepareStatement("SELECT total, placed, tags, day FROM orders WHERE id = ? AND day = ?");
            for (int id = 2; id < 10; id++) { // from the fifth on, the driver asks for binary values
                byKey.setInt(1, id);
                byKey.setObject(2, java.time.LocalDate.of(2024, 3, 2));
                ResultSet row = byKey.executeQuery();
                row.next();
                System.out.println(row.getBigDecimal(1) + " " + row.getTimestamp(2).getTime() + " "
                    + java.util.Arrays.toString((Object[]) row.getArray(3).getArray()) + " " + row.getDate(4) + " " + row.getMetaData().getColumnTypeName(1));
            }
            Statement fetching = conn.createStatement();
            fetching.setFetchSize(4);
            print("fetched", fetching.executeQuery("SELECT id FROM orders ORDER BY id"), "id");
        }
    }
}
