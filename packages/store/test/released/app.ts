// The app whose database `dump.sql` holds. It uses only what release 0.1 documents, and its model is scripted.
import { Effect, Layer, Result, Schema } from "effect"
import type { Prompt } from "effect/ai"
import { SqlClient } from "effect/sql/SqlClient"
import { type IntentState, Permission, ServiceSpec, SpecRegistry } from "effect-spec-agents"
import { Agent, Memory, Plan, PrincipalResolver } from "effect-spec-agents/agent"
import { type ScriptedCall, scriptedModel } from "effect-spec-agents/testing"
import { AgentDeps, SpecToolset } from "effect-spec-agents/tools"
import { agent, Cluster, human, parallel, phase, step, subworkflow } from "effect-spec-agents/workflows"
import { Workflow, Workflows, WorkflowStore } from "effect-spec-agents/workflows"

export const tables = [
  "create table invoices (id integer primary key, cents integer not null)",
  "insert into invoices select generate_series(1, 9), 100",
  "create table refunds (key text primary key, cents integer not null, state text not null)",
  "create table sent (id serial primary key, what text not null, key text not null)"
]

const principal = (id: string) => ({ id, tenantId: "acme", role: id === "grace" ? "manager" : "clerk" })
export const as = (id: string) => Effect.provide(AgentDeps.layer({ user: principal(id) }))

/** While it is recorded, the app hangs where the process is to die. */
export const recording = { isOn: false, hung: 0 }
const hang = Effect.suspend(() => (recording.isOn ? (recording.hung++, Effect.never) : Effect.void))

const one = <Row>(text: string, ...values: Array<unknown>) =>
  SqlClient.use((sql) => Effect.map(sql.unsafe(text, values), ([row]) => row as Row))

/** Stands for a system outside, and keeps the key that it is given. */
const send = (what: string, key: string) =>
  Effect.asVoid(Effect.orDie(one("insert into sent (what, key) values ($1, $2)", what, key)))

const reads = { id: Schema.Int, cents: Schema.Int }
const Invoice = Schema.Struct(reads)
type Invoice = typeof Invoice.Type
const find = ({ id }: { readonly id: number }) => one<Invoice>("select * from invoices where id = $1 for update", id)
const add = (id: number, cents: number) =>
  one<Invoice>("update invoices set cents = cents + $2 where id = $1 returning *", id, cents)

class Charge extends ServiceSpec<Charge>()("charge", { description: "Charge.", reads, presenter: Invoice })
  .instance(find)
  .permissions(Permission.SignedIn)
  .service(({ args }) => add(args.id, args.cents)) {}

class Adjust extends ServiceSpec<Adjust>()("adjust", { description: "Adjust.", reads, presenter: Invoice })
  .instance(find)
  .permissions(Permission.SignedIn)
  .preview()
  .service(({ args }) => add(args.id, args.cents)) {}

class Credit extends ServiceSpec<Credit>()("credit", { description: "Credit.", reads, presenter: Invoice })
  .instance(find)
  .permissions(Permission.SignedIn)
  .approval({ by: Permission.make(({ principal }) => principal.role === "manager", "is a manager") })
  .preview()
  .service(({ args }) => add(args.id, -args.cents)) {}

type Intent = { readonly cents: number; readonly state: IntentState }
const mark = (key: string, state: IntentState) =>
  one<Intent>("update refunds set state = $2 where key = $1 returning *", key, state)

class Refund extends ServiceSpec<Refund>()("refund", {
  description: "Refund.",
  reads: { cents: Schema.Int },
  presenter: Schema.Struct({ cents: Schema.Int, state: Schema.String })
})
  .permissions(Permission.SignedIn)
  .outside({
    intent: ({ args, call }) => one("insert into refunds values ($1, $2, 'pending')", call.idempotencyKey, args.cents),
    find: (key) => one<Intent | undefined>("select * from refunds where key = $1 for update", key),
    state: ({ state }) => state,
    call: (_, { call }) => Effect.andThen(send("refund", call.idempotencyKey), hang),
    settle: (_, __, { call }) => mark(call.idempotencyKey, "settled"),
    refused: (_, __, { call }) => mark(call.idempotencyKey, "refused")
  }) {}

export const specs = SpecRegistry.make(Charge, Adjust, Credit, Refund)

export const Clerk = Agent.make("clerk", { toolsets: [SpecToolset.make(specs)], capabilities: [Memory.make()] })
export const Trusted = Agent.make("trusted", { toolsets: [SpecToolset.make(specs)], exempt: ["charge", "refund"] })
export const Planner = Agent.make("planner", {
  toolsets: [SpecToolset.make({ adjust: Adjust })],
  capabilities: [Plan.make()]
})

export const call = (name: string, id: number, cents: number): ScriptedCall => ({ name, arguments: { id, cents } })

/** A prompt for which the scripted model makes these calls, one to a step. */
export const doing = (...calls: ReadonlyArray<ScriptedCall>) => JSON.stringify(calls)

const isText = (part: Prompt.Part) => part.type === "text"

export const makeModel = () =>
  scriptedModel(({ messages }) => {
    const prompt = messages.findLast((message) => message.role === "user")!.content.findLast(isText)!.text
    if (!prompt.startsWith("[")) return prompt.toUpperCase()
    const next = JSON.parse(prompt)[messages.filter(({ role }) => role === "assistant").length]
    return next ? { calls: [next] } : "Done."
  })

const Sign = Workflow.make("sign", { description: "Signs.", result: Schema.String }, () =>
  step("sign", { result: Schema.String }, (key) => Effect.as(send("sign", key), "signed"))
)

export const Letter = Workflow.make(
  "letter",
  { description: "Drafts a letter.", args: { topic: Schema.String }, result: Schema.Array(Schema.String) },
  Effect.fnUntraced(function* ({ topic }) {
    yield* step("notify", {}, (key) => send("notify", key))
    yield* step("notify", {}, (key) => send("notify", key))
    const asks = ["sober", "playful"].map((tone) => agent(`${tone} ${topic}`))
    const drafts = (yield* phase("Draft", parallel(asks))).map(Result.getOrThrow)
    const name = yield* human("To whom?", Schema.String)
    const signature = yield* subworkflow(Sign, {})
    const draft = yield* human("Which draft?", Schema.Literals(drafts))
    yield* step("post", {}, (key) => send("post", key))
    return [name, draft, signature]
  })
)

export const Collect = Workflow.make(
  "collect",
  { description: "Has an agent charge an invoice.", result: Schema.String },
  () => Effect.andThen(agent("remind"), agent(doing(call("charge", 7, 70)), { using: Clerk }))
)

export const Ship = Workflow.make("ship", { description: "Ships.", result: Schema.String }, () =>
  Effect.andThen(
    step("pack", {}, (key) => send("pack", key)),
    step("ship", { result: Schema.String }, (key) => Effect.as(Effect.andThen(send("ship", key), hang), "shipped"))
  )
)

/** The app, on a store. */
export const layer = (model: ReturnType<typeof makeModel>) =>
  Workflows.layer([Letter, Collect, Ship]).pipe(
    Layer.provide(Layer.provide(WorkflowStore.layerSql, Cluster.layerSingle)),
    Layer.provideMerge([
      specs.layer,
      model.layer,
      PrincipalResolver.layer(({ id }) => Effect.succeed({ principal: principal(id) }))
    ])
  )
