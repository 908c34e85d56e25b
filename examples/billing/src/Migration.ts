import { Effect } from "effect"
import { SqlClient } from "effect/sql/SqlClient"

const currentTenant = "nullif(current_setting('app.tenant', true), '')"
const tenantColumn = `tenant_id text not null default ${currentTenant}`

const schema = [
  `create table members (tenant_id text, id text, role text not null, primary key (tenant_id, id))`,
  `create table customers (
    ${tenantColumn}, id integer primary key, name text not null, email text not null, phone text)`,
  `create table invoices (
    ${tenantColumn}, id integer primary key, customer_id integer not null references customers, status text not null,
    cents integer not null, refunded_cents integer not null default 0 check (refunded_cents between 0 and cents))`,
  `create index on invoices (tenant_id, id)`,
  `create index on invoices (tenant_id, cents, id)`,
  `create table refunds (
    ${tenantColumn}, key text primary key, invoice_id integer not null references invoices, cents integer not null,
    state text not null, receipt text, created_at timestamptz not null default now())`,
  `create index on refunds (tenant_id, created_at) where state = 'pending'`,
  // Roles belong to the server, so another database may have made it.
  `do $$ begin create role billing_tenant; exception when duplicate_object or unique_violation then null; end $$`,
  ...["customers", "invoices", "refunds"].flatMap((table) => [
    `alter table ${table} enable row level security`,
    `create policy own on ${table} using (tenant_id = ${currentTenant})`,
    `grant select, insert, update on ${table} to billing_tenant`
  ])
]

// Both tenants have a user "sam" and a user "maya".
const sample = [
  `insert into members values
    ('acme', 'sam', 'clerk'), ('acme', 'maya', 'manager'), ('globex', 'sam', 'clerk'), ('globex', 'maya', 'manager')`,
  `insert into customers values
    ('acme', 1, 'Harbour Cafe', 'accounts@harbour.example', '555-0101'),
    ('globex', 2, 'Northwind Mill', 'pay@northwind.example', '555-0102')`,
  `insert into invoices values
    ('acme', 101, 1, 'paid', 12000), ('acme', 102, 1, 'paid', 250000), ('acme', 103, 1, 'open', 4500),
    ('acme', 104, 1, 'open', 9900), ('globex', 201, 2, 'paid', 30000), ('globex', 202, 2, 'open', 7000)`
]

/** Makes the tables, their policies and the sample rows, unless they are there. Whoever runs it first owns them. */
export const migrate = Effect.gen(function* () {
  const sql = yield* SqlClient
  yield* sql.withTransaction(
    Effect.gen(function* () {
      yield* sql`select 1 from pg_advisory_xact_lock(hashtext('billing'))`
      const made = yield* sql`select 1 from pg_tables where tablename = 'refunds' and schemaname = current_schema()`
      if (made.length === 0) yield* Effect.forEach([...schema, ...sample], (statement) => sql.unsafe(statement))
    })
  )
})

/** Lets a login role run the app. Made `noinherit`, it sees no tenant's row until a transaction takes the other role. */
export const admit = Effect.fnUntraced(function* (login: string) {
  const sql = yield* SqlClient
  yield* sql`grant billing_tenant to ${sql(login)}`
  yield* sql`grant select on members to ${sql(login)}`
  const store = yield* sql<{ name: string }>`
    select tablename::text as name from pg_tables
    where schemaname = current_schema() and starts_with(tablename, 'spec_agents_')`
  for (const { name } of store) yield* sql`grant select, insert, update, delete on ${sql(name)} to ${sql(login)}`
})
