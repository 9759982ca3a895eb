select count(*) from orders where quantity > 10 and discount < 0.25;

select flag, sum(quantity), sum(price), sum(price * (1 - discount::numeric)), avg(quantity), avg(price), max(weight), count(*)
from orders where placed <= date '2023-09-01' group by flag order by flag;

select c.region, count(*), sum(o.price) from orders o join customers c on c.id = o.customer
where c.balance > 0 and o.shipped > o.placed group by c.region order by c.region;

select case when quantity is null then 'none' when quantity < 10 then 'few' else coalesce(left(note, 1), '?') end as size,
       count(distinct customer), min(greatest(weight, quantity, priority)), bool_and(nullif(priority, 3) is distinct from 1)
from orders group by 1 order by 1;

select id, rank() over (partition by customer order by price desc, id), sum(quantity) over (order by id rows 3 preceding)
from orders where id % 40 = 0 order by id limit 30;

select flag, priority, grouping(flag, priority), count(*) filter (where code in ('1', '22', '43')), sum(weight)
from orders group by rollup (flag, priority) order by 1, 2, 3;

select id, (select max(price) from orders where customer = c.id), exists (select from orders where id = c.id * 3 and flag = 'A')
from customers c where region = 4 and id not in (select customer from orders where quantity = 49 and id < 300) order by id;

select id, tags[2], tags[2:3], 2 = any (tags), 0 < all (tags), profile ->> 'kind', (profile -> 'rank')::int + region,
       (region, id) < (3, 100), is_new is not true, is_new or id > 9, not is_new and region > 2, row(id, balance)::text
from customers where id % 9 = 0 order by id;

select md5(string_agg(o::text, ',' order by id)) from orders o where id < 400;

select extract(year from shipped), percentile_cont(0.5) within group (order by weight), round(stddev(price), 4), max(length(note))
from orders where note like '%a%' or token::text ~ '^[0-3]' group by 1 order by 1;

with recursive steps (n, count) as (
    select 27::int8, 0 union all select case when n % 2 = 0 then n / 2 else 3 * n + 1 end, count + 1 from steps where n > 1
) select max(n), max(count) from steps;

select c.id, o.id from customers c full join (select * from orders where id < 30) o on o.customer = c.id and c.region < 9
where c.id is null or c.id < 12 order by 1, 2;

select customer from orders where priority = 1 intersect select id from customers where is_new order by 1;

begin;
insert into ledger select customer, sum(price) from orders group by customer;
insert into ledger values (1, 5), (999, 6) on conflict (id) do update set total = ledger.total + excluded.total returning *;
update ledger set total = total - 1e9 where id = 7;
rollback;

select sum(1000 / (id - 777)) from orders;

select count(*) from orders where (code || case when id = 901 then 'x' else '' end)::int > 0;

select max(quantity * (case when id = 949 then 30000 else 1 end)::int2) from orders;

do $$ declare total int8 := 0; begin
    for divisor in -1 .. 1 loop
        begin total := total + (select sum(id / divisor) * divisor from orders where id < 100);
        exception when division_by_zero then total := total + 1; end;
    end loop;
    raise notice '%', total;
end $$;

begin;
declare held cursor for select id, price * quantity from orders order by id;
fetch 2 from held;
select count(*) from customers where balance > 100;
fetch 2 from held;
commit;
