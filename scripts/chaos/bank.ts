// One process of the ledger app. The script that starts it talks to it over IPC.
import { Effect, Layer, Random, Schema } from "effect"
import { HttpServer } from "effect/http"
import { SqlClient } from "effect/sql/SqlClient"
import { Permission, ServiceSpec, SpecRegistry, Transactor } from "effect-spec-agents"
import { Agent, PrincipalResolver, Recovery, SpecCapability } from "effect-spec-agents/agent"
import { Authentication, RunsApi, Server } from "effect-spec-agents/http"
import { Models } from "effect-spec-agents/models"
import { Store } from "effect-spec-agents/store"
import { Cluster } from "effect-spec-agents/workflows"
import { approvalAbove } from "./plan.ts"

/** What the process tells the script. `resuming` names the owner of a run that is about to go on. */
export type Report = { readonly url: string } | { readonly resuming: string } | { readonly isHolding: true }

const report = (message: Report) => Effect.sync(() => void process.send!(message))

// Asked to, the next transfer stays half done for long enough to be hit there.
let holds = false
process.on("message", () => (holds = true))
process.on("disconnect", () => process.exit(1))
const halfWay = Effect.suspend(() => {
  if (!holds) return Effect.flatMap(Random.nextBetween(0, 20), Effect.sleep)
  holds = false
  return Effect.andThen(report({ isHolding: true }), Effect.sleep("5 seconds"))
})

// Nothing here guards against a repeat: the reference is not unique, and the spec is not idempotent.
class Transfer extends ServiceSpec<Transfer>()("transfer", {
  description: "Move money from one account to another.",
  reads: { reference: Schema.String, payer: Schema.Int, payee: Schema.Int, amount: Schema.Int },
  presenter: Schema.Struct({ moved: Schema.String })
})
  .permissions(Permission.SignedIn)
  .approval({ by: Permission.SignedIn, when: ({ args }) => args.amount > approvalAbove })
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

const specs = SpecRegistry.make(Transfer)
const Teller = Agent.make("teller", {
  capabilities: [SpecCapability.make(specs)],
  exempt: ["transfer"],
  maxToolIterations: 100
})

const Routes = Layer.merge(RunsApi.layer([Teller]), Recovery.layer([Teller])).pipe(
  Layer.provide([
    process.env["UNSHARED"] ? Layer.provide(specs.layer, Transactor.layerNone) : specs.layer,
    process.env["CLUSTER"] ? Cluster.layerConfig : Layer.empty,
    Models.layerConfig,
    Authentication.layer(({ headers }) => ({ id: headers["x-user"] ?? "" })),
    PrincipalResolver.layer((principal) => Effect.as(report({ resuming: principal.id }), { principal }))
  ]),
  Layer.provide(Store.layerConfig())
)

await HttpServer.addressFormattedWith((url) => report({ url })).pipe(
  Effect.andThen(Effect.never),
  Effect.provide(Server.layer(Routes, { port: 0 })),
  Effect.runPromise
)
