create table customers as
select n as id, 'customer ' || md5(n::text) as name, (n % 25)::int2 as region, nullif(n % 7, 0) = 3 as is_new,
       (n * 37 % 1000 - 100)::numeric / 4 as balance, array[n % 3, n % 5, nullif(n % 4, 0)] as tags,
       jsonb_build_object('rank', n % 10, 'kind', chr(97 + n % 4)) as profile
from generate_series(1, 200) n;

create table orders (
    id int8 not null, customer int4 not null, placed date not null, flag "char", quantity int2, price numeric(12, 2),
    discount float4, weight float8, note text, shipped timestamp, token uuid, code char(3) not null
);
insert into orders
select n, 1 + n * 31 % 200, date '2020-01-01' + (n * 13 % 1500)::int, chr(65 + (n % 3)::int), nullif(n % 50, 0),
       n * 7919 % 100000 / 100.0, nullif(n % 9, 8) / 16.0, n % 1000 / 8.0,
       case when n % 11 > 0 then repeat(md5(n::text), 1 + (n % 97 / 96 * 90)::int) end,
       case when n % 5 > 0 then timestamp '2020-01-01' + n % 40000 * interval '1 hour' end, md5(n::text)::uuid, n % 100
from generate_series(1::int8, :rows) n;

-- Old rows lack this column, so taking them apart has a path of its own.
alter table orders add column priority int4 default 3;
update orders set priority = id % 5 where id % 13 = 0;
create index on orders (customer);
create table ledger (id int8 primary key, total numeric check (total >= 0), twice numeric generated always as (total * 2) stored);
vacuum analyze;
