import { describe, expect, layer } from "@effect/vitest"
import { Effect, Layer, Logger, Schema, Stream } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import {
  Conflict,
  FieldMarking,
  type IntentState,
  Mount,
  Permission,
  Presenter,
  Principal,
  RowSecurity,
  SelectorSpec,
  ServiceSpec,
  SpecRegistry
} from "effect-spec-agents"
import {
  Agent,
  AgentStore,
  Approvers,
  DecideApproval,
  GetApproval,
  ListApprovals,
  Plan,
  type Run,
  Runs,
  WithdrawApproval
} from "effect-spec-agents/agent"
import { layerPrincipal, type ScriptedCall, scriptedModel } from "effect-spec-agents/testing"
import { SpecToolset } from "effect-spec-agents/tools"
import { difference } from "../../cli/src/internal/difference.ts"
import { interruptsOf } from "../../http/src/internal/agUi/interrupts.ts"
import { databases } from "../../store/test/databases.ts"
import { allResults, call, calls, tool } from "./shop.ts"

interface Row {
  readonly id: number
  readonly cents: number
}

const has = (role: string) => Permission.make(({ principal }) => principal.role === role, `is a ${role}`)
const as = (id: string) => Effect.provideService(Principal, { id, role: id })

const Invoice = Presenter.make(
  Schema.Struct({
    id: Schema.Int,
    cents: Schema.Int,
    risk: FieldMarking.hidden(Schema.String),
    margin: FieldMarking.visibleTo(has("manager"))(Schema.Int),
    commission: FieldMarking.visibleTo(has("clerk"))(Schema.Int),
    memo: Schema.optionalKey(Schema.String)
  }),
  (row: Row, { principal }) => ({
    ...row,
    risk: "low",
    margin: 7,
    commission: 3,
    ...(principal.id === "clerk" && { memo: "mine" })
  })
)

const one = (query: (sql: SqlClient) => Effect.Effect<ReadonlyArray<object>, SqlError>) =>
  Effect.map(SqlClient.use(query), ([row]) => row as Row)
const find = ({ id }: { readonly id: number }) => one((sql) => sql`select * from invoices where id = ${id} for update`)
const add = (id: number, cents: number) =>
  one((sql) => sql`update invoices set cents = cents + ${cents} where id = ${id} returning *`)
const insert = (cents: number) => one((sql) => sql`insert into invoices (cents) values (${cents}) returning *`)
const centsOf = (id: number) => Effect.map(find({ id }), ({ cents }) => cents)
const reads = { id: Schema.Int, cents: Schema.Int }

class Get extends SelectorSpec<Get>()("get", {
  kind: "one",
  description: "Get.",
  reads: { id: Schema.Int },
  presenter: Invoice
})
  .selector(find)
  .permissions(Permission.SignedIn) {}

class Create extends ServiceSpec<Create>()("create", {
  description: "Create.",
  reads: { cents: Schema.Int },
  presenter: Invoice
})
  .permissions(Permission.SignedIn)
  .preview()
  .service(({ args }) => insert(args.cents)) {}

class Charge extends ServiceSpec<Charge>()("charge", { description: "Charge.", reads, presenter: Invoice })
  .instance(find)
  .permissions(Permission.SignedIn)
  .preview()
  .service(({ args, instance }) =>
    instance.cents + args.cents > 1000 ? new Conflict({ message: "Over the limit." }) : add(args.id, args.cents)
  ) {}

class Credit extends ServiceSpec<Credit>()("credit", { description: "Credit.", reads, presenter: Invoice })
  .instance(find)
  .permissions(Permission.SignedIn)
  .approval({ by: has("manager") })
  .preview()
  .service(({ args }) => add(args.id, -args.cents)) {}

const paid: Array<number> = []
type Intent = Row & { readonly state: IntentState }
const mark = (key: string, state: IntentState) =>
  one((sql) => sql`update refunds set state = ${state} where key = ${key}`)

class Refund extends ServiceSpec<Refund>()("refund", { description: "Refund.", reads, presenter: Schema.Struct(reads) })
  .instance(find)
  .permissions(Permission.SignedIn)
  .approval({ by: has("manager") })
  .preview()
  .outside({
    intent: ({ args, call }) =>
      Effect.andThen(
        add(args.id, -args.cents),
        one((sql) => sql`insert into refunds values (${call.idempotencyKey}, ${args.id}, ${args.cents}, 'pending')`)
      ),
    find: (key) =>
      Effect.map(
        one((sql) => sql`select * from refunds where key = ${key}`),
        (row) => row as Intent | undefined
      ),
    state: ({ state }) => state,
    call: async ({ id }) => paid.push(id),
    settle: (_intent, _answer, { call }) => mark(call.idempotencyKey, "settled"),
    refused: (_intent, _error, { call }) => mark(call.idempotencyKey, "refused")
  }) {}

const toolsets = [SpecToolset.make({ get: Get, create: Create, charge: Charge, credit: Credit, refund: Refund })]
const Clerk = Agent.make("clerk", { toolsets })
const planner = () =>
  Agent.make("planner", {
    toolsets,
    tools: [tool("mail", () => Effect.die("sent"))],
    capabilities: [Plan.make({ maxSteps: 3 })]
  })
const Planner = planner()

/** A scripted model that makes these calls, one in each reply. */
const making = (...each: ReadonlyArray<ScriptedCall>) => scriptedModel([...each.map((next) => calls(next)), "Done."])
const applying = call("apply_plan")

const decide = (by: string, id: string, more: object = {}) =>
  as(by)(DecideApproval.dispatch({ id, approve: true, ...more }))
const listed = (by: string, id: string) =>
  Effect.map(as(by)(ListApprovals.dispatch({ limit: 100 })), ({ items }) => items.find((item) => item.id === id))
const outcomeOf = (id: string) => Effect.map(as("manager")(GetApproval.dispatch({ id })), ({ outcome }) => outcome)
const amounts = ({ preview }: Pick<Run["approvals"][number], "preview">) =>
  preview!.changes.map(({ before, after }) => [before?.cents, after?.cents])

const Tables = Layer.effectDiscard(
  SqlClient.use((sql) =>
    Effect.andThen(
      sql`create table invoices (id serial primary key, cents int not null)`,
      sql`create table refunds (key text primary key, id int, cents int, state text)`
    )
  )
)

describe.each(databases)("$name", (database) => {
  const App = Approvers.layer([Clerk, Planner]).pipe(
    Layer.provideMerge(Layer.mergeAll(Get.layer, Create.layer, Charge.layer, Credit.layer, Refund.layer)),
    Layer.merge(
      Layer.mergeAll(
        ListApprovals.layer,
        DecideApproval.layer,
        GetApproval.layer,
        WithdrawApproval.layer,
        Tables,
        Logger.layer([])
      )
    ),
    Layer.merge(layerPrincipal({ id: "clerk", role: "clerk" })),
    Layer.provideMerge(database.layer)
  )

  layer(App, { excludeTestServices: true })((it) => {
    const scenario = <E>(
      name: string,
      script: (id: number) => ReadonlyArray<ScriptedCall>,
      body: (
        id: number,
        results: () => ReadonlyArray<unknown>
      ) => Effect.Effect<void, E, Layer.Success<typeof App> | Layer.Success<ReturnType<typeof making>["layer"]>>
    ) =>
      it.effect(name, () =>
        Effect.flatMap(insert(100), ({ id }) => {
          paid.length = 0
          const model = making(...script(id))
          return Effect.provide(
            body(id, () => allResults(model)),
            model.layer
          )
        })
      )

    scenario(
      "owner, approver and model each see only their own fields",
      (id) => [call("credit", { id, cents: 30 })],
      Effect.fnUntraced(function* (id, results) {
        const {
          runId,
          approvals: [asked]
        } = yield* Clerk.handle("Credit.")
        const change = (fields: object) => ({
          tool: "credit",
          summary: "Credit",
          arguments: { id, cents: 30 },
          before: { id, cents: 100, risk: "low", ...fields },
          after: { id, cents: 70, risk: "low", ...fields }
        })
        expect(asked!.preview).toEqual({ changes: [change({ commission: 3, memo: "mine" })] })
        expect((yield* listed("manager", asked!.id))!.preview).toEqual({ changes: [change({ margin: 7 })] })
        const events = yield* Stream.runCollect(Runs.events(runId))
        expect(events.find(({ type }) => type === "approval_requested")).toMatchObject({ approval: asked })
        const agUi = JSON.stringify(yield* interruptsOf(yield* Runs.get(runId)))
        expect([agUi.includes(JSON.stringify(asked!.preview)), agUi.includes("margin")]).toEqual([true, false])
        expect(difference(asked!)).toBe(`  approval Credit: {"id":${id},"cents":30}\n      "cents": 100 -> 70\n`)
        const overMcp = yield* Effect.scoped(
          Effect.flatMap(Mount.make(SpecRegistry.make(ListApprovals), "mcp"), (mount) =>
            as("manager")(mount.call("list_approvals", {}))
          )
        )
        expect(JSON.stringify(overMcp)).toContain(asked!.id)
        expect(JSON.stringify(overMcp)).not.toContain("risk")
        expect(yield* centsOf(id)).toBe(100)
        yield* decide("manager", asked!.id)
        yield* Clerk.resume(runId)
        expect(results()).toEqual([{ id, cents: 70, commission: 3, memo: "mine" }])
      })
    )

    scenario(
      "a refund whose invoice changed is asked about again, and only then paid",
      (id) => [call("refund", { id, cents: 30 })],
      Effect.fnUntraced(function* (id) {
        const { runId, approvals } = yield* Clerk.handle("Refund.")
        yield* decide("manager", approvals[0]!.id)
        yield* add(id, 5)
        const [again] = (yield* Clerk.resume(runId)).approvals
        expect([amounts(again!), yield* centsOf(id), paid.includes(id)]).toEqual([[[105, 75]], 105, false])
        yield* decide("manager", again!.id)
        expect((yield* Clerk.resume(runId)).status).toBe("completed")
        expect([yield* centsOf(id), paid.filter((one) => one === id)]).toEqual([75, [id]])
      })
    )

    scenario(
      "changed arguments get a preview of their own",
      (id) => [call("charge", { id, cents: 30 })],
      Effect.fnUntraced(function* (id) {
        const { runId, approvals } = yield* Clerk.handle("Charge.")
        yield* decide("clerk", approvals[0]!.id, { arguments: { id, cents: 10 } })
        const [again] = (yield* Clerk.resume(runId)).approvals
        expect([amounts(again!), yield* centsOf(id)]).toEqual([[[100, 110]], 100])
        yield* decide("clerk", again!.id)
        yield* Clerk.resume(runId)
        expect(yield* centsOf(id)).toBe(110)
      })
    )

    scenario(
      "nobody is asked about a call that its rehearsal refuses",
      (id) => [call("charge", { id, cents: 5000 })],
      Effect.fnUntraced(function* (_id, results) {
        expect((yield* Clerk.handle("Charge.")).status).toBe("completed")
        expect(results()).toMatchObject([{ error: { message: "Over the limit." } }])
      })
    )

    for (const name of ["credit", "refund"]) {
      scenario(
        `outside a run, a stale approval of ${name} is spent and another is asked for`,
        () => [],
        Effect.fnUntraced(function* (id) {
          const mount = yield* Mount.make(SpecRegistry.make(Credit, Refund), "http")
          const send = mount.call(name, { id, cents: 30 }, { idempotencyKey: `key-${id}` })
          const asked = Effect.map(Effect.flip(send), ({ error }) => error.approvalId!)
          const first = yield* asked
          expect(amounts((yield* listed("manager", first))!)).toEqual([[100, 70]])
          yield* decide("manager", first)
          yield* add(id, 5)
          const second = yield* asked
          expect([amounts((yield* listed("manager", second))!), yield* centsOf(id)]).toEqual([[[105, 75]], 105])
          expect([(yield* (yield* AgentStore).approvals.get(first)).status, paid.includes(id)]).toEqual(["used", false])
          yield* decide("manager", second)
          yield* Effect.andThen(send, send)
          expect(yield* centsOf(id)).toBe(75)
        }, Effect.scoped)
      )
    }

    it.effect("a plan that is still open outlasts the summaries of later runs", () =>
      Effect.gen(function* () {
        const { id } = yield* insert(100)
        const charge = (cents: number) => calls(call("charge", { id, cents }))
        const replies = [charge(1), "Planned.", charge(2), "Planned.", "Shall I?", calls(applying)]
        const model = scriptedModel(({ tools }) => (tools.length === 0 ? "A summary." : replies.shift()!))
        const agent = Agent.make("planner", { toolsets, capabilities: [Plan.make()], compaction: { aboveTokens: 1 } })
        const { handle } = agent.withConversation((yield* agent.startConversation()).id)
        const runs = yield* Effect.provide(Effect.replicateEffect(handle("Go on."), 4), model.layer)
        expect(runs.at(-1)!.approvals.flatMap(amounts)).toEqual([
          [100, 101],
          [101, 103]
        ])
      })
    )

    scenario(
      "a plan stacks its writes, passes a generated id on, and commits once, with its records",
      (id) => [
        call("create", { cents: 901 }),
        call("charge", { id: "$1.id", cents: 9 }),
        call("charge", { id, cents: 1 }),
        call("get", { id }),
        applying
      ],
      Effect.fnUntraced(function* (id, results) {
        const sql = yield* SqlClient
        const made = sql`select cents from invoices where cents in (901, 910)`
        const { runId, approvals } = yield* Planner.handle("Plan.")
        expect(results()).toMatchObject([
          { id: "$1.id", _note: expect.stringContaining("Nothing is applied") },
          { cents: 910 },
          { id, cents: 101 },
          { cents: 101, _note: expect.stringContaining("as if") }
        ])
        expect(approvals.map(amounts)).toEqual([
          [
            [undefined, 901],
            [901, 910],
            [100, 101]
          ]
        ])
        expect(approvals[0]!.preview!.changes.map(({ after }) => after!.id)).toEqual(["(generated)", "(generated)", id])
        expect([yield* made, yield* centsOf(id)]).toEqual([[], 100])

        yield* decide("clerk", approvals[0]!.id)
        // An agent built anew has only the store to go by.
        yield* Effect.replicateEffect(planner().resume(runId), 3, { concurrency: 3 })
        expect([yield* made, yield* centsOf(id)]).toEqual([[{ cents: 910 }], 101])
        const records = yield* sql<{ name: string; outcome: string }>`
          select name, outcome from spec_agents_audit where run_id = ${runId} order by key`
        expect(records.map(({ name, outcome }) => `${name} ${outcome}`)).toEqual([
          "create planned",
          "charge planned",
          "charge planned",
          "get ok",
          "apply_plan approval_required",
          "create ok",
          "charge ok",
          "charge ok",
          "apply_plan ok"
        ])
      })
    )

    scenario(
      "a plan commits with its records under a role that cannot touch the store's tables",
      (id) => [call("charge", { id, cents: 1 }), call("get", { id }), call("charge", { id, cents: 2 }), applying],
      Effect.fnUntraced(function* (id) {
        const sql = yield* SqlClient
        // A role that every server has, since roles outlive a test's database.
        yield* sql`grant all on invoices to pg_monitor`
        const secured = Effect.provide(RowSecurity.layer(() => sql`set local role pg_monitor`))
        const { runId, approvals } = yield* secured(Planner.handle("Plan."))
        yield* decide("clerk", approvals[0]!.id)
        expect([(yield* secured(Planner.resume(runId))).status, yield* centsOf(id)]).toEqual(["completed", 103])
      })
    )

    const charges = (id: number) => [...[1, 2, 800].map((cents) => call("charge", { id, cents })), applying]

    scenario(
      "a plan whose third write is refused changes nothing",
      charges,
      Effect.fnUntraced(function* (id, results) {
        const { runId, approvals } = yield* Planner.handle("Plan.")
        yield* decide("clerk", approvals[0]!.id)
        yield* add(id, 200)
        yield* Planner.resume(runId)
        expect(results().at(-1)).toMatchObject({ error: { message: expect.stringMatching(/Step 3.*Over the limit/) } })
        expect(yield* centsOf(id)).toBe(300)
      })
    )

    scenario(
      "a stale plan asks again, and its arguments cannot be changed",
      charges,
      Effect.fnUntraced(function* (id) {
        const { runId, approvals } = yield* Planner.handle("Plan.")
        const refusal = yield* Effect.flip(decide("clerk", approvals[0]!.id, { arguments: {} }))
        expect(refusal.message).toContain("A plan cannot be changed")
        yield* decide("clerk", approvals[0]!.id)
        yield* add(id, 10)
        const [again] = (yield* Planner.resume(runId)).approvals
        expect([amounts(again!)[0], yield* centsOf(id)]).toEqual([[110, 111], 110])
        yield* decide("clerk", again!.id)
        yield* Planner.resume(runId)
        expect(yield* centsOf(id)).toBe(913)
      })
    )

    scenario(
      "a step's own approver decides a plan too",
      (id) => [call("charge", { id, cents: 1 }), call("credit", { id, cents: 30 }), applying],
      Effect.fnUntraced(function* (id) {
        const { runId, approvals } = yield* Planner.handle("Plan.")
        yield* decide("clerk", approvals[0]!.id)
        const [second] = (yield* Planner.resume(runId)).approvals
        expect((yield* Effect.flip(decide("clerk", second!.id)))._tag).toBe("NotPermitted")
        const seen = (yield* listed("manager", second!.id))!
        expect([amounts(seen), yield* centsOf(id)]).toEqual([
          [
            [100, 101],
            [101, 71]
          ],
          100
        ])
        expect(JSON.stringify(seen)).not.toMatch(/commission|memo/)
        yield* decide("manager", second!.id)
        yield* Planner.resume(runId)
        expect(yield* centsOf(id)).toBe(71)
      })
    )

    it.effect("a plan that waits for staff is not asked about twice, and later steps are another plan", () =>
      Effect.gen(function* () {
        const { id } = yield* insert(100)
        const plan = (name: string, cents: number) => [calls(call(name, { id, cents })), calls(applying)]
        const script = [
          ...plan("credit", 30),
          ...plan("credit", 30),
          "It waits.",
          ...plan("charge", 1),
          "Done.",
          "Done."
        ]
        yield* Effect.gen(function* () {
          const first = yield* Planner.handle("Credit.")
          const { handle } = Planner.withConversation(first.conversationId)
          expect(yield* handle("Credit!")).toMatchObject({ status: "completed", approvals: [] })
          const other = yield* handle("Charge.")
          expect(other.approvals.map(amounts)).toEqual([[[100, 101]]])
          yield* Effect.andThen(decide("clerk", other.approvals[0]!.id), Planner.resume(other.runId))

          const stale = first.approvals[0]!.id
          yield* decide("manager", stale)
          const [again] = (yield* Planner.resume(first.runId)).approvals
          expect(yield* outcomeOf(stale)).toMatchObject({ type: "asked_again", code: "stale", approvalId: again!.id })
          yield* Effect.andThen(decide("manager", again!.id), Planner.resume(first.runId))
          expect([yield* centsOf(id), yield* outcomeOf(again!.id)]).toEqual([71, { type: "applied" }])
        }).pipe(Effect.provide(scriptedModel(script).layer))
      })
    )

    scenario(
      "withdrawing a request that was asked about again withdraws the newer one",
      (id) => [call("credit", { id, cents: 30 })],
      Effect.fnUntraced(function* (id) {
        const { runId, approvals } = yield* Clerk.handle("Credit.")
        yield* Effect.andThen(decide("manager", approvals[0]!.id), add(id, 5))
        yield* Clerk.resume(runId)
        yield* WithdrawApproval.dispatch({ id: approvals[0]!.id })
        expect([(yield* Clerk.resume(runId)).status, yield* centsOf(id)]).toEqual(["completed", 105])
      })
    )

    it.effect("outside a run, a request can be withdrawn, an edit is checked, and its decider learns the outcome", () =>
      Effect.gen(function* () {
        const [{ id }, mount] = [yield* insert(100), yield* Mount.make(SpecRegistry.make(Credit), "http")]
        const credit = mount.call("credit", { id, cents: 30 })
        const ask = Effect.map(Effect.flip(credit), ({ error }) => error.approvalId!)
        const withdrawn = yield* ask
        yield* WithdrawApproval.dispatch({ id: withdrawn })
        const stale = yield* ask
        expect(stale).not.toBe(withdrawn)
        expect(yield* Effect.flip(decide("manager", stale, { arguments: { id: -1, cents: 30 } }))).toMatchObject({
          issues: [{ path: ["arguments", "id"], code: "not_found" }]
        })
        yield* Effect.andThen(decide("manager", stale), add(id, 5))
        const again = yield* ask
        expect(yield* outcomeOf(stale)).toMatchObject({ type: "asked_again", code: "stale" })
        expect((yield* listed("manager", again))!.askedAgain).toMatchObject({ code: "stale" })
        yield* decide("manager", again)
        expect(yield* outcomeOf(again)).toBeUndefined()
        yield* credit
        expect(yield* outcomeOf(again)).toEqual({ type: "applied" })
      }).pipe(Effect.scoped)
    )

    scenario(
      "a plan refuses what it cannot rehearse or hold, and a discarded one is empty",
      (id) => [
        call("mail"),
        call("refund", { id, cents: 1 }),
        ...[1, 2, 3, 4].map((cents) => call("charge", { id, cents })),
        call("discard_plan"),
        applying
      ],
      Effect.fnUntraced(function* (id, results) {
        yield* Planner.handle("Plan.")
        expect(results()).toMatchObject([
          { error: { code: "not_plannable", message: expect.stringContaining("only a spec") } },
          { error: { code: "not_plannable", message: expect.stringContaining("outside system") } },
          { cents: 101 },
          { cents: 103 },
          { cents: 106 },
          { error: { code: "plan_full" } },
          { discarded: true },
          { error: { code: "empty_plan" } }
        ])
        expect([yield* centsOf(id), paid.includes(id)]).toEqual([100, false])
      })
    )
  })
})
