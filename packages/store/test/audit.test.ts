import { describe, expect, layer } from "@effect/vitest"
import { Clock, Context, Deferred, Effect, Layer, Logger, Schedule, Schema } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { TestClock } from "effect/testing"
import {
  Conflict,
  FieldMarking,
  Mount,
  Permission,
  Principal,
  ServiceSpec,
  SpecRegistry,
  Transactor
} from "effect-spec-agents"
import {
  Agent,
  AgentStore,
  Approvers,
  type AuditRecord,
  DecideApproval,
  listAudit,
  Runs
} from "effect-spec-agents/agent"
import { type ScriptedCall, scriptedModel } from "effect-spec-agents/testing"
import { AgentDeps, SpecToolset, Tool, ToolError } from "effect-spec-agents/tools"
import type { AuditFilter } from "#agent"
import { databases } from "./databases.ts"
import { all, as, asAda, asColleague, outcome, started } from "./fixtures.ts"

const During = Context.Reference<Effect.Effect<unknown, Conflict>>("During", { defaultValue: () => Effect.void })
const IsStaff = Permission.make(({ principal }) => principal.id === "sam")

class Pay extends ServiceSpec<Pay>()("pay", {
  description: "Pay.",
  reads: {
    amount: Schema.Int,
    pin: Schema.optionalKey(FieldMarking.secret(Schema.String)),
    note: Schema.optionalKey(Schema.String)
  },
  destructive: false
})
  .permissions(Permission.make(({ args }: Permission.CheckInput<{ amount: number }>) => args.amount !== 13))
  .approval({ by: IsStaff, when: ({ args }) => args.amount > 100 })
  .service(() => Effect.asVoid(Effect.flatten(During))) {}

class Drain extends ServiceSpec<Drain>()("drain", {
  description: "Drain.",
  reads: { queue: Schema.Json },
  destructive: false
})
  .permissions(Permission.SignedIn)
  .service(({ args }) => Effect.sync(() => void (args.queue as Array<number>).splice(0))) {}

const specs = SpecRegistry.make(Pay)
const toolsets = [SpecToolset.make(specs)]
const Payer = Agent.make("payer", { toolsets })
const ListAudit = listAudit(IsStaff)

const pay = (args: unknown): ScriptedCall => ({ name: "pay", arguments: args })
const running = (...calls: ReadonlyArray<ScriptedCall>) => {
  const model = scriptedModel([{ calls }, "Done."])
  return <A, E, R>(effect: Effect.Effect<A, E, R>) =>
    Principal.use((user) => Effect.provide(effect, [model.layer, AgentDeps.layer({ user, ipAddress: "192.0.2.1" })]))
}

/** Oldest first. */
const records = (filter: AuditFilter = {}) =>
  AgentStore.use(({ audit }) => Effect.map(all(audit.list(filter)), (rows) => rows.toReversed()))
const outcomes = Effect.map(records({ name: "pay" }), (rows) => rows.map(({ outcome }) => outcome))
const decide = (id: string, more: object = {}) =>
  asColleague("sam")(DecideApproval.dispatch({ id, approve: true, ...more }))

const sample = (id: string, more: Partial<AuditRecord> = {}) =>
  Principal.useSync(({ tenantId }): AuditRecord => ({
    id: `${tenantId} ${id}`,
    owner: { tenantId: tenantId!, id: "ada" },
    transport: "http",
    name: "pay",
    arguments: { id },
    outcome: "ok",
    durationMillis: 1,
    createdAt: 10,
    ...more
  }))

const memory = { name: "memory", layer: Layer.merge(AgentStore.layerMemory, Transactor.layerNone) }

describe.each([memory, ...databases])("$name", (store) => {
  const App = Layer.mergeAll(DecideApproval.layer, ListAudit.layer, Approvers.layer([Payer])).pipe(
    Layer.provideMerge(Pay.layer),
    Layer.provideMerge(store.layer),
    Layer.merge(Logger.layer([]))
  )
  layer(App)((it) => {
    const rule = (name: string, body) => it.effect(name, () => asAda(Effect.scoped(Effect.gen(body))))

    rule("part of a name and an outcome are found as people write them, in the tenant only", function* () {
      const { audit } = yield* AgentStore
      const add = (id: string, name: string, outcome: string) =>
        Effect.flatMap(sample(id, { name, outcome }), audit.append)
      yield* add("1", "send_certificate", "ok")
      yield* add("2", "sendEmail", "not_permitted")
      yield* add("3", 'say "100%"', "OutOfStock")
      yield* as({ id: "ada", tenantId: crypto.randomUUID() })(add("4", "send_fax", "ok"))
      const found = (filter: object) =>
        Effect.map(asColleague("sam")(ListAudit.dispatch(filter)), ({ items }) => items.map(({ name }) => name))
      expect(yield* found({ nameContains: "SEND" })).toEqual(["sendEmail", "send_certificate"])
      expect(yield* found({ nameContains: "Send cert" })).toEqual(["send_certificate"])
      expect(yield* found({ nameContains: '%"' })).toEqual(['say "100%"'])
      expect(yield* found({ nameContains: "send", outcome: "Not permitted" })).toEqual(["sendEmail"])
      expect(yield* found({ outcome: "OK" })).toEqual(["send_certificate"])
      expect(yield* found({ outcome: "Out of stock" })).toEqual(['say "100%"'])
      for (const filter of [{ nameContains: "fax" }, { outcome: "not" }, { name: "send" }])
        expect(yield* found(filter)).toEqual([])
    })

    for (const isLookedAt of [false, true]) {
      rule(
        `a lapsed approval has one closing record if its run is resumed${isLookedAt ? " after it" : ""}`,
        function* () {
          const withModel = running(pay({ amount: 500, pin: "4711" }))
          const { runId, approvals } = yield* withModel(Payer.handle("Pay."))
          yield* TestClock.adjust("8 days")
          if (isLookedAt) expect(yield* outcomes).toEqual(["approval_required", "expired"])
          expect((yield* withModel(Payer.resume(runId))).status).toBe("completed")
          expect(yield* records({ name: "pay" })).toMatchObject([
            { outcome: "approval_required" },
            { outcome: "expired", approvalId: approvals[0]!.id, arguments: { amount: 500, pin: "[secret]" } }
          ])
        }
      )
    }

    rule("records come back whole, newest first, by any filter and within one tenant", function* () {
      const { audit } = yield* AgentStore
      const odd = "\ufeffa\0\ud800"
      const a = yield* sample("a", { name: odd, runId: odd, arguments: { z: odd, a: 1 }, approver: odd })
      const b = yield* sample("b", { createdAt: 30, outcome: "denied", owner: { ...a.owner, id: "bob" } })
      const c = yield* sample("c", { transport: "mcp" })
      yield* Effect.forEach([a, b, c, { ...a, outcome: "rewritten" }], audit.append)
      expect(yield* records()).toEqual([a, c, b])
      for (const [filter, expected] of [
        [{ name: odd, runId: odd }, [a]],
        [{ ownerId: "bob" }, [b]],
        [{ outcome: "denied" }, [b]],
        [{ transport: "mcp" }, [c]],
        [{ since: 30 }, [b]],
        [{ until: 30 }, [a, c]],
        [{ ownerId: "bob", outcome: "ok" }, []]
      ] as const) {
        expect(yield* records(filter)).toEqual(expected)
      }
      expect(yield* asAda(records())).toEqual([])
      expect(yield* outcome(as(Principal.anonymous)(records()))).toBe("NotPermitted")
    })

    rule("a commit's records stand or fall with it, and outlast the conversation", function* () {
      const { commit, conversations, runs } = yield* started()
      const kept = yield* sample("kept", { runId: "run" })
      yield* commit({ audit: [kept] })
      yield* runs.cancel("run")
      expect(yield* outcome(commit({ audit: [yield* sample("late")] }))).toBe("LeaseLost")
      yield* conversations.remove("chat")
      expect(yield* records()).toEqual([kept])
    })

    rule("each of a model's calls has one record, whatever became of it, and none shows a secret", function* () {
      const pin = "hunter2"
      const { runId } = yield* running(
        pay({ amount: "5", pin }),
        pay({ amount: 13, pin }),
        pay({ amount: 5, pni: pin }),
        pay(`{"pin":"${pin}"`),
        { name: "pya", arguments: { pin } }
      )(Payer.handle("Pay."))
      const found = yield* records()
      expect(found.map(({ outcome }) => outcome)).toEqual([
        "ok",
        "not_permitted",
        "invalid_arguments",
        "invalid_arguments",
        "unknown_tool"
      ])
      expect(found[0]).toMatchObject({
        owner: { id: "ada" },
        ipAddress: "192.0.2.1",
        transport: "agent",
        runId,
        agent: "payer",
        name: "pay",
        arguments: { amount: 5, pin: "[secret]" }
      })
      expect(JSON.stringify(found)).not.toContain(pin)
    })

    rule("a gated call is recorded as pending, and then with its approver and what they changed", function* () {
      const provided = running(pay({ amount: 200 }), pay({ amount: 300 }))
      const { runId, approvals } = yield* provided(Payer.handle("Pay."))
      yield* decide(approvals[0].id, { arguments: { amount: 150, pin: "hunter2" } })
      yield* decide(approvals[1].id, { approve: false })
      yield* provided(Payer.resume(runId))
      expect(yield* records({ runId })).toMatchObject([
        { outcome: "approval_required", approvalId: approvals[0].id },
        { outcome: "approval_required", approvalId: approvals[1].id },
        { outcome: "ok", approver: "sam", arguments: { amount: 150 } },
        { outcome: "denied", approver: "sam" }
      ])
      expect(yield* records({ ownerId: "sam" })).toMatchObject(
        Array(2).fill({ name: "decide_approval", outcome: "ok" })
      )
      expect(JSON.stringify(yield* records())).not.toContain("hunter2")
    })

    rule("every try of a wrapper has a record, and so has a call that a wrapper refuses", function* () {
      let tries = 0
      const flaky = Tool.make("flaky", {
        description: "Fails once.",
        handler: () => (tries++ === 0 ? new ToolError({ code: "busy", message: "Later." }) : Effect.void)
      })
      const agent = Agent.make("a", {
        tools: [flaky],
        toolsets,
        capabilities: [
          {
            wrapToolCall: (next, { toolName }) =>
              toolName === "pay" ? new ToolError({ code: "guarded", message: "No." }) : Effect.retry(next, { times: 1 })
          }
        ]
      })
      yield* running({ name: "flaky" }, pay({ amount: 1 }))(agent.handle("Go."))
      expect((yield* records()).map(({ outcome }) => outcome)).toEqual(["busy", "ok", "guarded"])
    })

    rule("a call that a cancel cuts short is recorded", function* () {
      const entered = yield* Deferred.make<void>()
      const handler = () => Effect.andThen(Deferred.succeed(entered, undefined), Effect.never)
      const tools = [Tool.make("wait", { description: "Waits.", readOnly: true, handler })]
      const { runId } = yield* running({ name: "wait" })(Agent.make("a", { tools }).fork({ prompt: "Go." }))
      yield* Deferred.await(entered)
      yield* TestClock.adjust(40)
      yield* Runs.cancel(runId)
      expect(yield* records()).toMatchObject([{ outcome: "interrupted", durationMillis: 40 }])
    })

    rule("a mount records successes, repeats, refusals at any stage, and approvals with their approver", function* () {
      const mount = yield* Mount.make(specs, "mcp", { isListed: ({ principal }) => principal.id !== "eve" })
      const call = (amount: number, idempotencyKey?: string) =>
        Effect.catch(mount.call("pay", { amount }, { idempotencyKey }), ({ error }) => Effect.succeed(error))
      yield* Effect.all([call(1, "k"), call(1, "k"), call(2, "k"), call(1, " "), call(13), asColleague("eve")(call(1))])
      yield* Effect.provideService(call(1), During, new Conflict())
      yield* decide((yield* call(200)).approvalId)
      yield* call(200)
      expect(yield* outcomes).toEqual([
        "ok",
        "ok",
        "conflict",
        "invalid_arguments",
        "not_permitted",
        "not_found",
        "conflict",
        "approval_required",
        "ok"
      ])
      const done = yield* records({ outcome: "ok", transport: "mcp" })
      expect(done.map(({ replayed, approver }) => [replayed, approver])).toEqual([
        [undefined, undefined],
        [true, undefined],
        [undefined, "sam"]
      ])
    })

    rule("Effect code's writes are recorded, even where only the spec's Layer has the store", function* () {
      const alone = Context.pick(Pay, Principal, Clock.Clock)(yield* Effect.context())
      yield* Effect.setContext(Pay.dispatch({ amount: 1 }), alone)
      expect(yield* outcome(Pay.dispatch({ amount: 200 }))).toBe("ApprovalRequired")
      expect(yield* records({ transport: "direct" })).toMatchObject([
        { outcome: "ok" },
        { outcome: "approval_required" }
      ])
    })

    rule("large arguments are cut down, and keep their other fields", function* () {
      yield* Pay.dispatch({ note: "a".repeat(500_000), amount: 7 })
      expect(yield* records()).toMatchObject([
        { truncated: true, arguments: { amount: 7, note: `${"a".repeat(1000)}…` } }
      ])
    })

    rule("the log is read only by those whom the app permits, in their own tenant", function* () {
      yield* Pay.dispatch({ amount: 1 })
      expect(yield* outcome(ListAudit.dispatch())).toBe("NotPermitted")
      const read = asColleague("sam")(ListAudit.dispatch({ ownerId: "ada", since: new Date(0) }))
      expect((yield* read).items).toMatchObject([{ ownerId: "ada", name: "pay" }])
      expect((yield* asAda(read)).items).toEqual([])
    })

    rule("a record has the arguments as they were sent, though the service changes them", function* () {
      const agent = Agent.make("drainer", { toolsets: [SpecToolset.make({ drain: Drain })] })
      const sent = { queue: [1, 2] }
      const inRun = running({ name: "drain", arguments: sent })(agent.handle("Drain."))
      yield* Effect.provide(Effect.andThen(Drain.dispatch(sent), inRun), Drain.layer)
      const kept = { outcome: "ok", arguments: { queue: [1, 2] } }
      expect(yield* records({ name: "drain" })).toMatchObject([kept, kept])
    })

    if (store === memory) return

    rule("a success is recorded in its transaction, and a refusal outlives that of its caller", function* () {
      const sql = yield* SqlClient
      const inside = Effect.gen(function* () {
        yield* Pay.dispatch({ amount: 1 })
        expect(yield* outcomes).toEqual(["ok"])
        return yield* Pay.dispatch({ amount: 13 })
      })
      expect(yield* outcome(sql.withTransaction(inside))).toBe("NotPermitted")
      const stored = Effect.repeat(outcomes, { until: (all) => all.length > 0, schedule: Schedule.spaced(5) })
      expect(yield* TestClock.withLive(stored)).toEqual(["not_permitted"])
    })

    rule("a write that fails at commit is recorded once, as failed", function* () {
      const sql = yield* SqlClient
      yield* sql`create table if not exists once (n int unique deferrable initially deferred)`
      const failing = Effect.provideService(During, Effect.orDie(sql`insert into once values (1), (1)`))
      yield* failing(Effect.exit(Pay.dispatch({ amount: 1 })))
      yield* failing(running(pay({ amount: 1 }))(Payer.handle("Pay.")))
      expect(yield* outcomes).toEqual(["internal", "internal"])
    })
  })
})
