const ordered = "position bigint generated always as identity"
const person = "first_name text not null, last_name text not null, dob date not null"

/** The airline's tables and views, in the order to create them. `position` keeps a list in the order it was stored. */
export const statements: ReadonlyArray<string> = [
  `create table airline_data (is_sample boolean not null)`,
  `create table airports (code text collate "C" primary key, city text not null)`,
  `create table flights (
    flight_number text collate "C" primary key,
    origin text not null,
    destination text not null,
    scheduled_departure_time_est text not null,
    scheduled_arrival_time_est text not null
  )`,
  `create index on flights (origin, destination)`,
  `create table departures (
    flight_number text collate "C" references flights,
    date date,
    status text not null,
    primary key (flight_number, date)
  )`,
  `create table fares (
    flight_number text collate "C",
    date date,
    cabin text,
    seats integer not null,
    price integer not null,
    primary key (flight_number, date, cabin),
    foreign key (flight_number, date) references departures
  )`,
  `create view offers as
    select flights.*, date, status, available_seats, prices
    from flights join departures using (flight_number), lateral (
      select json_object_agg(cabin, seats) as available_seats, json_object_agg(cabin, price) as prices
      from fares where (fares.flight_number, fares.date) = (departures.flight_number, departures.date)
    ) as cabins
    where status = 'available'`,
  `create table users (
    user_id text primary key,
    ${person},
    email text not null,
    membership text not null,
    address1 text not null,
    address2 text,
    city text not null,
    state text not null,
    zip text not null,
    country text not null
  )`,
  `create table saved_passengers (user_id text references users, ${ordered}, ${person}, primary key (user_id, position))`,
  `create table payment_methods (
    user_id text references users,
    id text,
    ${ordered},
    source text not null,
    brand text,
    last_four text,
    amount integer check (amount >= 0),
    primary key (user_id, id)
  )`,
  `create table reservations (
    reservation_id text primary key,
    user_id text not null references users,
    ${ordered},
    origin text not null,
    destination text not null,
    flight_type text not null,
    cabin text not null,
    total_baggages integer not null,
    nonfree_baggages integer not null,
    insurance text not null,
    status text,
    created_at timestamp(0) not null
  )`,
  `create index on reservations (user_id)`,
  `create table legs (
    reservation_id text references reservations,
    ${ordered},
    flight_number text collate "C" not null references flights,
    date date not null,
    origin text not null,
    destination text not null,
    price integer not null,
    primary key (reservation_id, position)
  )`,
  `create table passengers (
    reservation_id text references reservations,
    ${ordered},
    ${person},
    primary key (reservation_id, position)
  )`,
  `create table payments (
    reservation_id text references reservations,
    ${ordered},
    payment_id text not null,
    amount integer not null,
    primary key (reservation_id, position)
  )`,
  `create table tickets (
    ticket_id integer generated always as identity primary key,
    opened_by text not null,
    summary text not null,
    opened_at timestamptz not null default now()
  )`
]
