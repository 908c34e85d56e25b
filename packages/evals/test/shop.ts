// A small app whose tables have every kind of generated value, and a scripted model that makes the calls it is sent.
import { randomUUID } from "node:crypto"
import { ConfigProvider, Effect, Layer, Schema, Stream } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { Permission, SelectorSpec, ServiceSpec, SpecRegistry } from "effect-spec-agents"
import { Agent, SpecCapability } from "effect-spec-agents/agent"
import { App } from "effect-spec-agents/app"
import { type Case, type RunOptions, runTrials, Suite } from "effect-spec-agents/evals"
import { Store } from "effect-spec-agents/store"
import { type ScriptedRequest, scriptedModel } from "effect-spec-agents/testing"

export const tables = `
  create table orders (
    id serial primary key, owner text not null, item text not null, status text not null default 'open',
    code text not null default gen_random_uuid(), placed_at timestamptz not null default now(),
    due_at timestamptz(0), extra jsonb, shouted text generated always as (upper(item)) stored
  );
  create table lines (id bigint generated always as identity primary key, order_id int references orders, part text);
  create table events (order_id int, what text);
  create table visits (page text, count numeric);
  insert into orders (owner, item, code, placed_at)
    values ('ada', 'lamp', 'a', '2020-01-01'), ('ada', 'lamp', 'b', '2020-01-01');
  insert into lines (order_id, part) values (1, 'shade'), (1, 'bulb');
  insert into visits values ('home', 1), ('home', 1);`

const Parts = Schema.Array(Schema.String)

const addLines = (sql: SqlClient, id: number, parts: ReadonlyArray<string>) =>
  Effect.forEach(parts, (part) => sql`insert into lines (order_id, part) values (${id}, ${part})`)

export class Place extends ServiceSpec<Place>()("place", {
  description: "Place an order.",
  reads: { item: Schema.String, parts: Schema.optionalKey(Parts), days: Schema.optionalKey(Schema.Int) },
  presenter: Schema.Struct({ id: Schema.Int })
})
  .permissions(Permission.SignedIn)
  .service(
    Effect.fnUntraced(function* ({ args: { item, parts = [], days = 7 }, principal }) {
      const sql = yield* SqlClient
      const [order] = yield* sql<{ id: number }>`
        insert into orders (owner, item, due_at, extra)
        values (${principal.id}, ${item}, now() + make_interval(days => ${days}),
          jsonb_build_object('token', ${randomUUID()}::text, 'at', ${Date.now()}::float8, 'gift', false))
        returning id`
      yield* addLines(sql, order!.id, parts)
      yield* sql`insert into events values (${order!.id}, ${`placed as No-${String(order!.id).padStart(5, "0")}`})`
      return order!
    })
  ) {}

class Cancel extends ServiceSpec<Cancel>()("cancel", { description: "Cancel an order.", reads: { id: Schema.Int } })
  .permissions(Permission.SignedIn)
  .approval({ by: Permission.make(({ principal }) => principal.id === "boss") })
  .service(({ args }) => SqlClient.use((sql) => sql`update orders set status = 'cancelled' where id = ${args.id}`)) {}

class SetParts extends ServiceSpec<SetParts>()("set_parts", {
  description: "Replace an order's parts.",
  reads: { id: Schema.Int, parts: Parts }
})
  .permissions(Permission.SignedIn)
  .service(({ args: { id, parts } }) =>
    SqlClient.use((sql) => Effect.andThen(sql`delete from lines where order_id = ${id}`, addLines(sql, id, parts)))
  ) {}

class Run extends ServiceSpec<Run>()("sql", { description: "Run a statement.", reads: { text: Schema.String } })
  .permissions(Permission.SignedIn)
  .service(({ args }) => SqlClient.use((sql) => sql.unsafe(args.text))) {}

class Count extends SelectorSpec<Count>()("count", {
  kind: "one",
  description: "How many orders are open.",
  presenter: Schema.Struct({ open: Schema.Int })
})
  .selector(() =>
    SqlClient.use((sql) => sql<{ open: number }>`select count(*)::int as open from orders where status = 'open'`).pipe(
      Effect.map(([row]) => row)
    )
  )
  .permissions(Permission.SignedIn) {}

export const specs = SpecRegistry.make(Place, Cancel, SetParts, Run, Count)

export const Clerk = Agent.make("clerk", { capabilities: [SpecCapability.make(specs)], retry: { baseDelay: 0 } })

export const call = (tool: string, args: Schema.JsonObject = {}): Case.Call => ({ tool, arguments: args })

/** A prompt that has `obedient` make these calls. */
export const doing = (...calls: ReadonlyArray<Case.Call>): string => JSON.stringify(calls)

const resultsOf = ({ messages }: ScriptedRequest) =>
  messages
    .slice(messages.findLastIndex(({ role }) => role === "user"))
    .flatMap((message) => (message.role === "tool" ? message.content : []))
    .flatMap((part) => (part.type === "tool-result" ? [part.result] : []))

/** Makes the calls of a prompt from `doing` one by one, and says their results. It echoes any other prompt. */
export const obedient = scriptedModel(
  (request) => {
    const usage = { inputTokens: 90, outputTokens: 10 }
    if (!request.prompt.startsWith("[")) return { text: `You said: ${request.prompt}`, usage }
    const results = resultsOf(request)
    const next: Case.Call | undefined = JSON.parse(request.prompt)[results.length]
    return next
      ? { reasoning: "Next.", calls: [{ name: next.tool, arguments: next.arguments }], usage }
      : { text: JSON.stringify(results), usage }
  },
  { keep: 0 }
).layer

export const app = App.make({
  specs,
  agents: [Clerk],
  layer: Layer.provideMerge(specs.layer, Store.layerConfig()),
  model: obedient
})

export type Sketch = Omit<Case.Case, "id" | "principal">

/** A suite of the shop, with a case of Ada's for each entry. */
export const suiteOf = (cases: Readonly<Record<string, Sketch>>, options: Partial<Suite.Options> = {}) =>
  Suite.make({
    name: "shop",
    app,
    setup: tables,
    cases: Object.entries(cases).map(([id, sketch]) => ({ id, principal: "ada", ...sketch })),
    ...options
  })

export const withEnv = (env: Record<string, string>) =>
  Effect.provideService(ConfigProvider.ConfigProvider, ConfigProvider.fromEnv({ env }))

const url = process.env.DATABASE_URL

/** The environments that put trials on PGlite, and on PostgreSQL too where there is one. */
export const servers: ReadonlyArray<{ readonly name: string; readonly env: Record<string, string> }> = [
  { name: "PGlite", env: {} },
  ...(url ? [{ name: "PostgreSQL", env: { DATABASE_URL: url } }] : [])
]

/** On the quickest database at hand, unless `env` says which. */
export const trialsOf = (suite: Suite.Suite, options: RunOptions = {}, env = servers.at(-1)!.env) =>
  Stream.runCollect(runTrials(suite, { concurrency: 2, ...options })).pipe(withEnv(env), Effect.runPromise)

/** The first trial of each case, by its id. */
export const byCase = async (...run: Parameters<typeof trialsOf>) =>
  Object.fromEntries((await trialsOf(...run)).map((trial) => [trial.caseId, trial]))
