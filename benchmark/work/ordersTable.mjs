export const createOrders = `create table orders (
  id integer primary key, "ownerId" text not null, title text not null, status text not null, cents integer not null,
  currency text not null, quantity integer not null, gift boolean not null, "costCents" integer not null,
  "internalNote" text not null
)`

/** The SQL for the owner of row `n`: the caller has `own` of the rows, spread evenly, and others 1,000 each. */
export const ownerOfRow = (caller, { rows, own }) =>
  `case when n % ${rows / own} = 0 then '${caller.id}' else 'user-' || n % ${rows / 1000} end`
