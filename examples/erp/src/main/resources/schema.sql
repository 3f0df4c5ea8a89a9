-- No constraint or row lock guards the quantities and statuses: that is left to sidelock.
create table if not exists stock (sku varchar, warehouse varchar, quantity int)
  as values ('tea', 'north', 100), ('tea', 'south', 100);

create table if not exists orders (
  id bigint generated always as identity primary key,
  type varchar not null,
  order_no varchar generated always as (left(type, 1) || '-' || id),
  status varchar default 'NEW',
  sku varchar not null,
  quantity int not null,
  source varchar not null,
  target varchar
);
