/* SQLite as one module. */
#define SQLITE_OMIT_LOAD_EXTENSION
#include "sqlite3.c"

long entry(void) {
    sqlite3 *db;
    sqlite3_stmt *query;
    sqlite3_open(":memory:", &db);
    sqlite3_exec(db,
                 "CREATE TABLE t(a, b); CREATE INDEX by_b ON t(b);"
                 "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000)"
                 "INSERT INTO t SELECT i, printf('%x', i * 7919 % 1009) FROM n",
                 NULL, NULL, NULL);
    sqlite3_prepare_v2(db, "SELECT sum(x.a * length(y.b)) FROM t x JOIN t y USING (b)", -1, &query, NULL);
    long sum = sqlite3_step(query) == SQLITE_ROW ? sqlite3_column_int64(query, 0) : -1;
    sqlite3_finalize(query);
    sqlite3_close(db);
    return sum;
}
