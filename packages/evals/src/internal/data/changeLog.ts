import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"

// Triggers note each row that a copy gains or loses. So grading costs as much as the changes do, however large the
// data is, and row security hides nothing from it.

/** Only a throwaway database has this schema. */
export const marker = "spec_agents_eval"

const fixedSettings =
  "set search_path = pg_catalog set timezone = 'UTC' set datestyle = 'ISO' set extra_float_digits = 1"

/** The catalogs that tell whether anything but rows has changed, each with the column that says whose entry it is. */
const catalogs = {
  oid: "attrdef class constraint default_acl enum largeobject_metadata namespace policy proc rewrite trigger type",
  attrelid: "attribute",
  loid: "largeobject",
  objid: "depend",
  objoid: "description"
}

// Lower ids are PostgreSQL's own.
const entries = Object.entries(catalogs)
  .flatMap(([id, names]) => names.split(" ").map((name) => `select xmin from pg_${name} where ${id} >= 16384`))
  .concat(
    "select s.xmin from pg_db_role_setting s join pg_database d on d.oid = setdatabase and datname = current_database()"
  )

/** A table of up to so many rows is put back in its first order too, which a query without `order by` shows. */
const mostInOrder = 1000

const script = `
create table ${marker}.log (tbl regclass not null, sign int not null, place tid, literal text not null);

create view ${marker}.relations as
  select c.oid::regclass as tbl, relkind, relname ~ '^spec_agents_' as is_of_store from pg_class c join pg_namespace n on n.oid = relnamespace
  where relkind in ('r', 'S') and nspname !~ '^(pg_|information_schema$|${marker}$)'
    and not exists (select from pg_depend where classid = 'pg_class'::regclass and objid = c.oid and deptype = 'e');

create function ${marker}.name_of(tbl regclass) returns text language plpgsql ${fixedSettings} as $$
begin
  return (select concat(nullif(nspname, 'public') || '.', relname)
    from pg_class c join pg_namespace n on n.oid = relnamespace where c.oid = coalesce(pg_partition_root(tbl), tbl));
end $$;

create function ${marker}.note() returns trigger language plpgsql security definer ${fixedSettings} as $$
begin
  if tg_op = 'TRUNCATE' then
    execute format('insert into ${marker}.log select $1, -1, null, (t.*)::text from only %s t', tg_relid::regclass)
      using tg_relid;
  end if;
  if tg_op in ('UPDATE', 'DELETE') then insert into ${marker}.log values (tg_relid, -1, null, old::text); end if;
  if tg_op in ('UPDATE', 'INSERT') then insert into ${marker}.log values (tg_relid, 1, new.ctid, new::text); end if;
  return null;
end $$;

create function ${marker}.sequences() returns table (seq regclass, value bigint, is_called boolean)
language plpgsql ${fixedSettings} as $$
begin
  for seq in select o.seq from ${marker}.origin_sequences o join pg_sequence on seqrelid = o.seq where not is_of_store loop
    execute format('select last_value, is_called from %s', seq) into value, is_called;
    return next;
  end loop;
end $$;

create function ${marker}.changes() returns table (name text, count int, content text)
language plpgsql ${fixedSettings} as $$
declare changed regclass;
begin
  for changed in select distinct tbl from ${marker}.log
    where (select relname !~ '^spec_agents_' from pg_class where oid = tbl) loop
    return query execute format(
      'select ${marker}.name_of($1), sum(sign)::int, to_json(literal::%s)::text from ${marker}.log where tbl = $1
       group by literal having sum(sign) <> 0 order by min(ctid)', changed) using changed;
  end loop;
end $$;

create function ${marker}.structure() returns text language plpgsql ${fixedSettings} as $$
begin
  return (select count(*) || ' ' || max(xmin::text::bigint) from (${entries.join(" union all ")}) as entries);
end $$;

create function ${marker}.rows_of(tbl regclass) returns text[] language plpgsql ${fixedSettings} as $$
declare literals text[];
begin
  execute format('select array(select (t.*)::text from only %s t order by t.ctid limit ${mostInOrder + 1})', tbl)
    into literals;
  return literals;
end $$;

create function ${marker}.undo() returns boolean language plpgsql ${fixedSettings} set row_security = off as $$
declare changed regclass; has_lost boolean; names text; in_order text[]; restored text[];
begin
  if ${marker}.structure() is distinct from (select structure from ${marker}.origin) then return false; end if;
  set local session_replication_role = replica;
  set local ${marker}.is_undoing = yes;
  for changed in select tbl from ${marker}.unlogged where pg_relation_size(tbl) > 0 loop
    execute format('delete from %s', changed);
  end loop;
  for changed, has_lost in select tbl, bool_or(sign < 0) from ${marker}.log group by tbl loop
    in_order := (select literals from ${marker}.origin_rows where tbl = changed and has_lost);
    if in_order is not null then
      execute format('delete from only %s', changed);
    else
      execute format(
        'with gone as (
           delete from only %s t where t.ctid = any (array(select place from ${marker}.log where tbl = $1))
           returning (t.*)::text as literal)
         select array(
           (select literal from gone union all select literal from ${marker}.log where tbl = $1 and sign < 0)
           except all select literal from ${marker}.log where tbl = $1 and sign > 0)', changed)
        using changed into restored;
    end if;
    select string_agg(quote_ident(attname), ', ') into names from pg_attribute
      where attrelid = changed and attnum > 0 and not attisdropped and attgenerated = '';
    execute format('insert into %1$s (%2$s) overriding system value select %2$s from unnest($1::%1$s[])', changed, names)
      using coalesce(in_order, restored);
    if in_order is not null and in_order <> ${marker}.rows_of(changed) then return false; end if;
  end loop;
  delete from ${marker}.log;
  perform setval(seq, value, is_called) from ${marker}.origin_sequences;
  return true;
end $$;

-- Most writes are the store's. They are not graded, and a table that began empty needs no log to be put back.
create table ${marker}.unlogged (tbl regclass not null);
create table ${marker}.origin_rows (tbl regclass not null, literals text[] not null);

do $$
declare logged regclass; is_spared boolean;
begin
  for logged, is_spared in select tbl, is_of_store from ${marker}.relations where relkind = 'r' loop
    if is_spared then execute format('select not exists (select from %s)', logged) into is_spared; end if;
    if is_spared then
      insert into ${marker}.unlogged values (logged);
      continue;
    end if;
    insert into ${marker}.origin_rows
      select logged, literals from ${marker}.rows_of(logged) literals where cardinality(literals) <= ${mostInOrder};
    execute format('create trigger ${marker}_rows after insert or update or delete on %s
      for each row when (current_setting(''${marker}.is_undoing'', true) is distinct from ''yes'')
      execute function ${marker}.note()', logged);
    execute format('create trigger ${marker}_truncate before truncate on %s execute function ${marker}.note()', logged);
    execute format('alter table %s enable always trigger ${marker}_rows, enable always trigger ${marker}_truncate', logged);
  end loop;
end $$;

create table ${marker}.origin_sequences (seq regclass, is_of_store boolean, value bigint, is_called boolean);
do $$
declare one record;
begin
  for one in select * from ${marker}.relations where relkind = 'S' loop
    execute format('insert into ${marker}.origin_sequences select $1, $2, last_value, is_called from %s', one.tbl)
      using one.tbl, one.is_of_store;
  end loop;
end $$;

create table ${marker}.origin (structure text);
-- No trigger watches a materialized view or an extension's table, so a copy that has one is never put back.
insert into ${marker}.origin select ${marker}.structure() where not exists (
  select from pg_class c where c.oid >= 16384 and (relkind = 'm' or relkind in ('r', 'S') and exists (
    select from pg_depend where classid = 'pg_class'::regclass and objid = c.oid and deptype = 'e')));`

/** Runs any number of statements, in one transaction. */
export const runScript = (sql: SqlClient, text: string): Effect.Effect<unknown, SqlError> =>
  sql.unsafe(`do $${marker}$ begin execute $${marker}_script$${text}$${marker}_script$; end $${marker}$`)

/** From now on, this database and its copies note their changes. */
export const startLog = (sql: SqlClient): Effect.Effect<unknown, SqlError> => runScript(sql, script)

const discards = [
  "close all",
  "set session authorization default",
  "reset all",
  "unlisten *",
  "select pg_advisory_unlock_all()",
  "discard temp",
  "discard sequences"
]

/** What `discard all` does, but that the store's statements stay prepared. */
export const resetSession: (sql: SqlClient) => Effect.Effect<void, SqlError> = Effect.fnUntraced(function* (sql) {
  for (const statement of discards) yield* sql.unsafe(statement)
  const prepared = yield* sql<{ name: string }>`select name from pg_prepared_statements where from_sql`
  for (const { name } of prepared) yield* sql`deallocate ${sql(name)}`
})

/** Puts the rows and sequences back as they were when the log began. It gives `false` where it cannot. */
export const undoChanges = (sql: SqlClient): Effect.Effect<boolean> =>
  resetSession(sql).pipe(
    Effect.andThen(sql<{ undo: boolean }>`select ${sql(marker)}.undo()`),
    // This also fails if a transaction was left open.
    Effect.tap(sql`vacuum ${sql(marker)}.log`),
    Effect.match({ onSuccess: ([outcome]) => outcome!.undo, onFailure: () => false })
  )

/** A row that is there `count` times more than at the start. A row that was changed is one lost and one gained. */
export interface Change {
  readonly table: string
  readonly count: number
  readonly row: Schema.JsonObject
}

/** A number that JavaScript would round is read as text. */
const parseExactly = (json: string): Schema.JsonObject =>
  JSON.parse(
    json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.e+-]*/gi, (it) => (it[0] !== '"' && it.length > 15 ? `"${it}"` : it))
  )

/** What has changed in the app's tables. The store's are left out. */
export const readChanges = (sql: SqlClient): Effect.Effect<ReadonlyArray<Change>, SqlError> =>
  Effect.map(sql<{ name: string; count: number; content: string }>`select * from ${sql(marker)}.changes()`, (rows) =>
    rows.map(({ name, count, content }) => ({ table: name, count, row: parseExactly(content) }))
  )

/** The value that each sequence gives next, by its id. */
export const readSequences = (sql: SqlClient): Effect.Effect<ReadonlyMap<string, bigint>, SqlError> =>
  sql<{ id: string; next: string }>`
    select seq::oid::text as id, (value::numeric + is_called::int)::text as next from ${sql(marker)}.sequences()`.pipe(
    Effect.map((rows) => new Map(rows.map(({ id, next }) => [id, BigInt(next)])))
  )

export const skipped = 1000n

/** Makes every sequence give values that are higher by `skipped`. */
export const skipSequences = (sql: SqlClient): Effect.Effect<unknown, SqlError> =>
  sql`select setval(seq, value + ${sql.literal(String(skipped))}, is_called) from ${sql(marker)}.sequences()`

export interface Column {
  readonly table: string
  readonly column: string
  /** The sequence that its values come from, directly or through foreign keys. */
  readonly sequence: string | null
}

export const readColumns = (sql: SqlClient): Effect.Effect<ReadonlyArray<Column>, SqlError> =>
  sql<Column>`
    with recursive numbered (tbl, attnum, seq) as (
      select refobjid, refobjsubid, objid from pg_depend
        where classid = 'pg_class'::regclass and deptype = 'i' and refobjsubid > 0
      union select adrelid, adnum, refobjid
        from pg_attrdef d join pg_depend on classid = 'pg_attrdef'::regclass and objid = d.oid
          join pg_sequence on seqrelid = refobjid
      union select conrelid, conkey[array_position(confkey, attnum::smallint)], seq
        from numbered join pg_constraint on contype = 'f' and confrelid = tbl and attnum = any (confkey)
    )
    select ${sql(marker)}.name_of(r.tbl) as table, attname::text as column, min(seq::text) as sequence
    from ${sql(marker)}.relations r join pg_attribute a on attrelid = r.tbl and a.attnum > 0 and not attisdropped
      left join numbered n on n.tbl = coalesce(pg_partition_root(r.tbl), r.tbl) and n.attnum = a.attnum
    where relkind = 'r' group by 1, 2`
