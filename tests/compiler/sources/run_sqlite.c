#include <sqlite3.h>
#include <stdio.h>

static const char script[] =
    "create table t(id integer primary key, n, x real, s text); create index by_s on t(s, n desc);"
    "with recursive c(i) as (select 1 union all select i + 1 from c where i < 20000)"
    "  insert into t select i, i * 7919 % 10007 - 5000, sqrt(i) / 3, printf('%x %.3e', i * i, i / 7.0) from c;"
    "select count(distinct n), sum(n), avg(x), total(x * n), min(s), max(s) from t;"
    "select n % 7, count(*), group_concat(id) filter (where id < 40) from t group by 1 order by 2, 1;"
    "select a.id, b.s from t a join t b on a.n = b.id where a.s like '1f%e+02' order by b.s limit 9;"
    "select id, rank() over w, sum(x) over w from t window w as (order by n rows 3 preceding) limit 9;"
    "begin; update t set s = upper(s) || hex(n) where n > 0; delete from t where id % 3 = 0; rollback;"
    "delete from t where id % 5 = 0; vacuum; analyze; pragma integrity_check;"
    "select json_group_array(json_object('s', s, 'x', x)) ->> '$[3]' from t where id < 9;"
    "select date('2024-02-29', '+1 year'), julianday('2000-01-01 12:34:56.7'), 9223372036854775807 + 1,"
    "  cast(1e19 as integer), round(2.675, 2), -7 / 2, 1 << 63, cast('1e-320' as real);"
    "create virtual table words using fts5(s); insert into words select s from t;"
    "select s, bm25(words) from words where words match '1a* 02' order by rank, s limit 5;";

static int print_row(void *rows, int count, char **values, char **names) {
    for (int i = 0; i < count; i++) printf("%s = %s\n", names[i], values[i] ? values[i] : "null");
    ++*(long *)rows;
    return 0;
}

long entry(void) {
    sqlite3 *database;
    long rows = 0;
    sqlite3_open(":memory:", &database);
    if (sqlite3_exec(database, script, print_row, &rows, 0) != SQLITE_OK) __builtin_trap();
    sqlite3_close(database);
    return rows;
}
