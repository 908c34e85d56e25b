-- The tables of schema.prisma, and made-up rows to try the shop with.
create table "User" (id text primary key, name text not null, role text not null);
create table "Session" (token text primary key, "userId" text not null references "User", "expiresAt" timestamp(3) not null);
create table "Order" (
  id int primary key,
  "userId" text not null references "User",
  item text not null,
  status text not null,
  cents int not null,
  "refundedCents" int not null default 0
);
create table "Article" (id int primary key, title text not null, body text not null, "staffOnly" boolean not null default false);

insert into "User" values
  ('customer-a', 'Customer A', 'customer'),
  ('customer-b', 'Customer B', 'customer'),
  ('staff', 'Staff', 'staff');
insert into "Order" values
  (1001, 'customer-a', 'Teapot', 'placed', 3400),
  (1002, 'customer-a', 'Four cups', 'delivered', 2800),
  (2001, 'customer-b', 'Kettle', 'placed', 5900);
insert into "Article" values
  (1, 'Cancelling an order', 'You can cancel an order until it ships, and you get all of your money back.', false),
  (2, 'Refunds', 'Our staff check each refund for a delivered order.', false),
  (3, 'When to grant refunds', 'Grant a refund under $30 without asking for a photo.', true);
