// One process of the ledger app. The script that starts it talks to it over IPC.
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import { Array, Effect, FiberSet, Layer, Random, Schema } from "effect"
import { HttpServer } from "effect/http"
import { SqlClient } from "effect/sql/SqlClient"
import { type CurrentPrincipal, Permission, Principal, ServiceSpec, SpecRegistry, Transactor } from "effect-spec-agents"
import { Agent, PrincipalResolver, Recovery, SpecCapability } from "effect-spec-agents/agent"
import { Authentication, RunsApi, Server, WorkflowsApi } from "effect-spec-agents/http"
import { Models } from "effect-spec-agents/models"
import { Store } from "effect-spec-agents/store"
import { Cluster, WorkflowStore } from "effect-spec-agents/workflows"
import { apologyOf } from "./apology.ts"
import { Clerk, ClerkLive, OfficeRoutes } from "./clerk.ts"
import { approvalAbove, manager, starvedMillis } from "./plan.ts"

/** What the process tells the script. `resuming` names the owner of a run that is about to go on. */
export type Report = { readonly url: string } | { readonly resuming: string } | { readonly isHolding: true }

/** What the script tells the process. */
export type Order = "hold" | "starve"

const release = Number(process.env["RELEASE"])

const report = (message: Report) => Effect.sync(() => void process.send!(message))

// Asked to, the next transfer stays half done for long enough to be hit there.
let holds = false
process.on("message", (order: Order) => (holds ||= order === "hold"))
process.on("disconnect", () => process.exit(1))
process.channel?.unref()
const halfWay = Effect.suspend(() => {
  if (!holds) return Effect.flatMap(Random.nextBetween(0, 20), Effect.sleep)
  holds = false
  return Effect.andThen(report({ isHolding: true }), Effect.sleep("5 seconds"))
})

// Nothing here guards against a repeat: the reference is not unique, and the spec is not idempotent.
class Transfer extends ServiceSpec<Transfer>()("transfer", {
  description: `Move money from one account to another (release ${release}).`,
  reads: { reference: Schema.String, payer: Schema.Int, payee: Schema.Int, amount: Schema.Int },
  presenter: Schema.Struct({ moved: Schema.String })
})
  .permissions(Permission.SignedIn)
  .approval({
    by: Permission.make(({ principal }) => principal.id === manager),
    when: ({ args }) => args.amount > approvalAbove
  })
  .service(
    Effect.fnUntraced(function* ({ args: { reference, payer, payee, amount } }) {
      const sql = yield* SqlClient
      yield* sql`select 1 from accounts where id in (${payer}, ${payee}) order by id for update`
      yield* sql`update accounts set balance = balance - ${amount} where id = ${payer}`
      yield* halfWay
      yield* sql`update accounts set balance = balance + ${amount} where id = ${payee}`
      yield* sql`insert into transfers values (${reference})`
      return { moved: reference }
    })
  ) {}

class Reconcile extends ServiceSpec<Reconcile>()("reconcile", { description: "Take longer than a lease." })
  .permissions(Permission.SignedIn)
  .service(() => Effect.sleep(starvedMillis)) {}

// Slow writes take all that they may, and slow reads the rest of the pool.
const starve = Effect.gen(function* () {
  const sql = yield* SqlClient
  const read = Effect.scoped(Effect.andThen(sql.reserve, Effect.sleep(starvedMillis)))
  const hogs = [...Array.replicate(Reconcile.dispatch({}), 10), ...Array.replicate(read, 10)]
  yield* Effect.timeoutOption(
    Effect.forEach(hogs, Effect.exit<unknown, unknown, Reconcile | CurrentPrincipal>, { concurrency: "unbounded" }),
    starvedMillis
  )
}).pipe(Effect.provide([Reconcile.layer, Principal.layer({ id: "auditor" })]))

const Starving = Layer.effectDiscard(
  Effect.map(FiberSet.makeRuntime<SqlClient | Transactor>(), (run) =>
    process.on("message", (order: Order) => order === "starve" && run(starve))
  )
)

const specs = SpecRegistry.make(Transfer)
const Teller = Agent.make("teller", {
  systemPrompt: `You are the teller of release ${release}.`,
  capabilities: [SpecCapability.make(specs)],
  exempt: ["transfer"],
  maxToolIterations: 100
})

const Routes = Layer.mergeAll(
  RunsApi.layer([Teller, Clerk]),
  Recovery.layer([Teller, Clerk]),
  OfficeRoutes,
  WorkflowsApi.layer([apologyOf(release)]),
  Starving
).pipe(
  Layer.provide(ClerkLive),
  Layer.provide([
    process.env["UNSHARED"] ? Layer.provide(specs.layer, Transactor.layerNone) : specs.layer,
    Layer.provideMerge(WorkflowStore.layerSql, Cluster.layerConfig),
    Models.layerConfig,
    Authentication.layer(({ headers }) => ({ id: headers["x-user"] ?? "" })),
    PrincipalResolver.layer((principal) => Effect.as(report({ resuming: principal.id }), { principal }))
  ]),
  Layer.provide(Store.layerConfig())
)

HttpServer.addressFormattedWith((url) => report({ url })).pipe(
  Effect.andThen(Effect.never),
  Effect.provide(Server.layer(Routes, { port: 0 })),
  NodeRuntime.runMain
)
