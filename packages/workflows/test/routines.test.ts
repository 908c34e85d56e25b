import { describe, expect, it, layer } from "@effect/vitest"
import { Clock, Effect, Layer, Logger, Schedule, Schema } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { TestClock } from "effect/testing"
import { FieldMarking, Mount, Permission, Principal, ServiceSpec, SpecRegistry, Transactor } from "effect-spec-agents"
import {
  Agent,
  AgentStore,
  AgentTool,
  BudgetGate,
  DeleteRoutine,
  ListRoutines,
  PauseRoutine,
  PrincipalResolver,
  Recovery,
  ResumeRoutine,
  Routines,
  Runs,
  ScheduleRoutine,
  SpecCapability,
  StoreError
} from "effect-spec-agents/agent"
import { scriptedModel } from "effect-spec-agents/testing"
import { AgentDeps } from "effect-spec-agents/tools"
import { Cluster, human, step, Workflow, Workflows, WorkflowStore } from "effect-spec-agents/workflows"
import { nextTime } from "../../agent/src/internal/routine/times.ts"
import { databases } from "../../store/test/databases.ts"
import { all, as, asColleague, eventually, forever, outcome } from "../../store/test/fixtures.ts"

const hour = 3_600_000

/** By tenant. One that has none is gone, and `down` makes the resolver fail. */
const roles = new Map([["sql", "clerk"]])
const done: Array<string> = []

const logging = (name: string, destructive: boolean) =>
  ServiceSpec()(name, { description: "Writes.", destructive })
    .permissions(Permission.make(({ principal }) => principal.role !== "guest"))
    .service(({ principal }) => Effect.sync(() => void done.push(`${name} as ${principal.role}`)))

const specs = SpecRegistry.make(
  logging("note", false),
  logging("pay", true),
  ScheduleRoutine,
  ListRoutines,
  PauseRoutine,
  ResumeRoutine,
  DeleteRoutine
)
const capabilities = [SpecCapability.make(specs)]
const Desk = Agent.make("desk", { capabilities })
const Front = Agent.make("front", { tools: [AgentTool.make(Desk, { description: "The desk." })] })
const Lax = Agent.make("lax", { capabilities, exempt: ["schedule_routine"] })
const Poor = Agent.make("poor", { capabilities: [BudgetGate.make({ name: "none", tokens: 1, per: "principal" })] })
const agents = [Desk, Front, Poor]

const doing = (...calls) => JSON.stringify(calls.map((call) => (typeof call === "string" ? { name: call } : call)))

/** The scripted model makes the calls that its prompt lists, one to a step, and then says what the last gave. */
const model = scriptedModel(({ prompt, messages, results }) => {
  const call = JSON.parse(prompt)[messages.filter(({ role }) => role === "assistant").length]
  return call ? { calls: [call] } : { text: JSON.stringify(results.at(-1)?.result ?? null) }
})

const hourly = { name: "hourly", cron: "0 * * * *", timeZone: "UTC" }
const noting = { ...hourly, agent: "desk", prompt: doing("note") }
const scheduling = { name: "schedule_routine", arguments: { ...noting, name: "more" } }

const Ask = Workflow.make("ask", { description: "Asks.", args: { times: Schema.Int }, result: Schema.String }, () =>
  Effect.andThen(
    human("Go on?", Schema.Boolean),
    step("more", { result: Schema.String }, () => outcome(ScheduleRoutine.dispatch(scheduling.arguments)))
  )
)

const resolver = PrincipalResolver.layer((who) => {
  const role = roles.get(who.tenantId)
  return role === "down" ? Effect.fail("down") : Effect.succeed(role ? { principal: { ...who, role } } : undefined)
})

const app = specs.layer.pipe(
  Layer.provideMerge(Routines.layer({ agents, workflows: [Ask], perPrincipal: 3 })),
  Layer.provideMerge([resolver, model.layer, Logger.layer([])])
)

const server = Effect.suspend(() => Layer.build(Layer.fresh(Recovery.layer(agents))))
const mine = Effect.map(ListRoutines.dispatch({}), ({ items }) => items)
const conversations = AgentStore.use(({ conversations }) => all(conversations.list))
const setRole = (role: string) => Principal.useSync(({ tenantId }) => void roles.set(tenantId, role))
const reaches = (runId: string, status: string) => eventually(Runs.get(runId), (run) => run.status === status)

/** Runs an effect while servers do. None runs between two of these, where it would poll through all the time that passes. */
const served = (effect, servers = server) => Effect.scoped(Effect.andThen(servers, effect))

/** Goes to the routine's next time, and gives the routine once it has fired. */
const firedBy = Effect.fnUntraced(function* (servers, then = () => Effect.void) {
  const [{ nextAt }] = yield* mine
  yield* TestClock.setTime(Math.max(+nextAt, yield* Clock.currentTimeMillis))
  const routine = Effect.map(
    eventually(mine, ([{ last }]) => +last?.at === +nextAt),
    ([routine]) => routine
  )
  return yield* served(Effect.tap(routine, then), servers)
})

/** The same, once the routine's newest run has this status. */
const fired = (status: string, servers = server) => firedBy(servers, ({ last }) => reaches(last.startedId, status))
const newestRun = ({ last }) => Runs.get(last.startedId)

const test = (body) => () =>
  Effect.suspend(() => {
    const user = { id: "ada", tenantId: crypto.randomUUID(), role: "clerk" }
    roles.set(user.tenantId, user.role)
    done.length = 0
    const clear = Effect.flatMap(
      mine,
      Effect.forEach(({ id }) => DeleteRoutine.dispatch({ id }))
    )
    return Effect.gen(body).pipe(
      Effect.scoped,
      Effect.ensuring(Effect.orDie(clear)),
      Effect.provide(AgentDeps.layer({ user })),
      as(user)
    )
  })

const stores = [{ name: "memory", layer: Layer.merge(AgentStore.layerMemory, Transactor.layerNone) }, ...databases]

describe.each(stores)("$name", (store) => {
  layer(Layer.provideMerge(app, store.layer))((it) => {
    it.effect(
      "a firing runs once among several servers, with the rights that its creator has by then",
      test(function* () {
        yield* ScheduleRoutine.dispatch(noting)

        for (const role of ["manager", "guest"]) {
          yield* setRole(role)
          yield* fired("completed", Effect.replicateEffect(server, 3))
        }
        expect([done, (yield* conversations).length]).toEqual([["note as manager"], 2])
      })
    )

    it.effect(
      "a server that dies between starting a firing and recording it does not make it run twice",
      test(function* () {
        const store = yield* AgentStore
        const dying = { ...store, routines: { ...store.routines, fired: () => new StoreError({ message: "Killed." }) } }
        const { nextAt } = yield* ScheduleRoutine.dispatch(noting)
        yield* TestClock.setTime(+nextAt)
        yield* Effect.provideService(server, AgentStore, dying).pipe(
          Effect.andThen(eventually(Effect.void, () => done.length > 0)),
          Effect.scoped
        )
        expect((yield* mine)[0].last).toBeUndefined()
        yield* fired("completed")
        expect([done, (yield* conversations).length]).toEqual([["note as clerk"], 1])
      })
    )

    it.effect(
      "the times that were missed come to one firing, though the app schedules its routine again as it starts",
      test(function* () {
        const { id, nextAt } = yield* ScheduleRoutine.dispatch(noting)
        yield* TestClock.setTime(+nextAt + 5.5 * hour)
        expect(yield* ScheduleRoutine.dispatch(noting)).toMatchObject({ id, nextAt })
        const routine = yield* fired("completed")
        expect([+routine.nextAt, done]).toEqual([+nextAt + 6 * hour, ["note as clerk"]])
      })
    )

    it.effect(
      "a firing pauses for approval, and the routine skips its times until that run is over",
      test(function* () {
        yield* ScheduleRoutine.dispatch({ ...noting, prompt: doing("pay") })
        const { runId: startedId, approvals } = yield* newestRun(yield* fired("awaiting_approval"))
        expect([(yield* firedBy(server)).last, done]).toMatchObject([{ outcome: "skipped", startedId }, []])
        yield* Desk.decide(approvals[0].id, { approve: true })
        yield* served(reaches(startedId, "completed"))
        expect([(yield* fired("awaiting_approval")).last.outcome, done]).toEqual(["started", ["pay as clerk"]])
      })
    )

    it.effect(
      "an approval that has lapsed no longer holds its routine up",
      test(function* () {
        yield* ScheduleRoutine.dispatch({ ...noting, prompt: doing("pay") })
        yield* fired("awaiting_approval")
        yield* TestClock.adjust("8 days")
        expect((yield* fired("awaiting_approval")).last.outcome).toBe("started")
      })
    )

    it.effect(
      "a firing draws on its creator's budgets",
      test(function* () {
        yield* ScheduleRoutine.dispatch({ ...noting, agent: "poor" })
        expect((yield* newestRun(yield* fired("failed"))).error.code).toBe("budget_exceeded")
      })
    )

    it.effect(
      "a routine waits for a resolver that is down, and stops with a notice once its creator is gone",
      test(function* () {
        const { outbox } = yield* AgentStore
        yield* outbox.subscribe("test", ["routine.stopped"], forever)
        const { id, nextAt } = yield* ScheduleRoutine.dispatch(noting)
        yield* Effect.all([setRole("down"), TestClock.setTime(+nextAt)])
        yield* served(eventually(Clock.currentTimeMillis, (now) => now > +nextAt + 3000))
        expect((yield* mine)[0]).toMatchObject({ status: "active", nextAt })
        yield* setRole("")
        expect(yield* firedBy(server)).toMatchObject({
          status: "paused",
          last: { outcome: "failed", code: "owner_gone" }
        })
        expect(yield* all(outbox.list({}))).toMatchObject([{ notice: { data: { routineId: id, code: "owner_gone" } } }])
        expect([done, yield* outcome(ScheduleRoutine.dispatch(noting))]).toEqual([[], "PreconditionFailed"])
      })
    )

    it.effect(
      "a paused routine stays paused when it is replaced or its firing is recorded, and makes up for nothing",
      test(function* () {
        const { routines } = yield* AgentStore
        const { id, nextAt } = yield* ScheduleRoutine.dispatch(noting)
        yield* PauseRoutine.dispatch({ id })
        yield* routines.fired(id, { at: +nextAt, outcome: "skipped" }, +nextAt + hour, [])
        expect((yield* ScheduleRoutine.dispatch({ ...noting, cron: "30 * * * *" })).status).toBe("paused")
        yield* TestClock.setTime(+nextAt + 3 * hour)
        const query = { kind: "agent", targets: ["desk"], dueBy: forever, limit: 9, until: forever }
        expect(yield* routines.take(query)).toEqual([])
        expect(+(yield* ResumeRoutine.dispatch({ id })).nextAt).toBe(+nextAt + 3.5 * hour)
        expect(yield* routines.take({ ...query, targets: ["front"] })).toEqual([])
      })
    )

    it.effect(
      "a principal gets no more routines than the cap, however many are asked for at once",
      test(function* () {
        const add = (name: string) => outcome(ScheduleRoutine.dispatch({ ...noting, name }))
        const outcomes = yield* Effect.forEach([..."abcdef"], add, { concurrency: "unbounded" })
        expect(outcomes.sort()).toEqual([...Array(3).fill("PreconditionFailed"), "ok", "ok", "ok"])
        expect(yield* add((yield* mine)[0].name)).toBe("ok")
      })
    )

    it.effect(
      "nobody else sees or changes a routine, in its tenant or in another",
      test(function* () {
        const routine = yield* ScheduleRoutine.dispatch(noting)
        for (const other of [asColleague("bob"), as({ id: "ada", tenantId: "other" })]) {
          expect(yield* other(mine)).toEqual([])
          for (const spec of [PauseRoutine, ResumeRoutine, DeleteRoutine])
            expect(yield* other(outcome(spec.dispatch({ id: routine.id })))).toBe("NotFound")
        }
        expect(yield* mine).toEqual([routine])
      })
    )

    it.effect(
      "a workflow fires once, tells of its question, is not overlapped while it waits, and cannot schedule",
      test(function* () {
        const { outbox, routines } = yield* AgentStore
        yield* outbox.subscribe("test", ["workflow.question"], forever)
        const { id, nextAt } = yield* ScheduleRoutine.dispatch({ ...hourly, workflow: "ask", args: { times: "2" } })
        yield* TestClock.setTime(+nextAt)
        const services = yield* Layer.build(Layer.provide(Workflows.layer([Ask]), WorkflowStore.layerMemory))
        yield* Effect.gen(function* () {
          const { startedId } = (yield* firedBy(Effect.void)).last
          const { questions } = yield* eventually(Workflows.get(startedId), ({ status }) => status === "waiting")
          const data = { executionId: startedId, questionId: questions[0].id }
          expect(yield* all(outbox.list({}))).toMatchObject([{ notice: { type: "workflow.question", data } }])
          yield* routines.setNext(id, +nextAt + 1)
          expect((yield* firedBy(Effect.void)).last.outcome).toBe("skipped")
          yield* Workflows.answer(startedId, questions[0].id, true)
          yield* eventually(Workflows.get(startedId), ({ status }) => status === "completed")
          expect([yield* Workflows.result(Ask, startedId), (yield* Workflows.list()).items.length]).toEqual([
            "NotPermitted",
            1
          ])
        }).pipe(Effect.provideContext(services))
      })
    )

    if (store.name !== "memory") return

    it.effect(
      "an agent schedules only with approval, even if its settings exempt the tool, and an MCP client never does",
      test(function* () {
        expect((yield* Lax.handle(doing(scheduling))).text).toContain("only with approval")
        const call = (yield* Mount.make(specs, "mcp")).call("schedule_routine", noting)
        expect(JSON.stringify(yield* Effect.exit(call))).toContain("needs a person's approval")
        const { runId, approvals } = yield* Desk.handle(doing(scheduling))
        expect(yield* mine).toEqual([])
        yield* Desk.decide(approvals[0].id, { approve: true })
        yield* Desk.resume(runId)
        expect(yield* mine).toMatchObject([{ name: "more" }])
      })
    )

    it.effect(
      "an approver can change the times that an agent asked for",
      test(function* () {
        const { runId, approvals } = yield* Desk.handle(doing(scheduling))
        const edited = { ...scheduling.arguments, cron: "0 9 * * *" }
        yield* Desk.decide(approvals[0].id, { approve: true, arguments: edited })
        yield* Desk.resume(runId)
        expect(yield* mine).toMatchObject([edited])
      })
    )

    it.effect(
      "a firing cannot schedule, not through a sub-agent and not once a request has resumed it",
      test(function* () {
        const prompt = doing({ name: "desk", arguments: { prompt: doing("pay", scheduling) } })
        yield* ScheduleRoutine.dispatch({ ...hourly, agent: "front", prompt })
        const { runId, approvals } = yield* newestRun(yield* fired("awaiting_approval"))
        yield* Front.decide(approvals[0].id, { approve: true })
        expect((yield* Front.resume(runId)).text).toContain("A routine cannot schedule")
        expect(yield* mine).toHaveLength(1)
      })
    )

    it.effect.each([
      [{ cron: "every day" }, "cron", "Expected a cron expression"],
      [{ cron: "*/5 * * * *" }, "cron", "at least 15m apart, and two of these are 5m apart"],
      [{ cron: "0,55 0,23 * * *" }, "cron", "5m apart"],
      [{ cron: "0,1 3 29 2 *" }, "cron", "1m apart"],
      [{ cron: "* 0 9 * * *" }, "cron", "1s apart"],
      [{ cron: "0 9 30 2 *" }, "cron", "never comes"],
      [{ timeZone: "Berlin" }, "timeZone", "Europe/Berlin"],
      [{ agent: "lax" }, "agent", '"desk", "front", "poor"'],
      [{ prompt: " " }, "prompt", "either a prompt"],
      [{ workflow: "ask" }, "prompt", "either a prompt"],
      [{ agent: null, prompt: null, workflow: "ask", args: { times: "often" } }, "args.times", ""]
    ])("%j is refused at its field", ([change, path, message]) =>
      test(function* () {
        const { issues } = yield* Effect.flip(ScheduleRoutine.dispatch({ ...noting, ...change }))
        expect([issues[0].path.join("."), issues[0].message]).toEqual([path, expect.stringContaining(message)])
      })()
    )
  })
})

it.live(
  "on the SQL engine, a workflow's firing is one execution however often it is tried, and its question is told",
  () =>
    Effect.gen(function* () {
      const { outbox, routines } = yield* AgentStore
      yield* outbox.subscribe("test", ["workflow.question"], forever)
      const { id } = yield* ScheduleRoutine.dispatch({ ...hourly, workflow: "ask", args: { times: 2 } })
      const until = (effect, holds) =>
        Effect.repeat(effect, { until: holds, schedule: Schedule.passthrough(Schedule.spaced(50)) })
      for (let tries = 0; tries < 2; tries++) {
        yield* SqlClient.use(
          (sql) => sql`update spec_agents_routines set fired_at = null, firing = null, next_at = 1, due_at = 1`
        )
        expect((yield* until(routines.get(id), ({ last }) => last)).last.outcome).toBe("started")
      }
      const told = yield* until(all(outbox.list({})), ({ length }) => length > 0)
      const { items } = yield* Workflows.list()
      expect(told.map(({ notice }) => notice.data.executionId)).toEqual(items.map(({ id }) => id))
      expect(items).toHaveLength(1)
    }).pipe(
      as({ id: "ada", tenantId: "sql" }),
      Effect.provide(
        Workflows.layer([Ask]).pipe(
          Layer.provide(Layer.provide(WorkflowStore.layerSql, Cluster.layerSingle)),
          Layer.provideMerge(app),
          Layer.provideMerge(databases.at(-1).layer)
        )
      )
    )
)

it.each([
  [
    "a time that the clocks skip fires once, after the gap",
    "30 2 * * *",
    "2027-03-27T12:00Z",
    ["03-28T01:30", "03-29T00:30"]
  ],
  ["a time that the clocks repeat fires once", "30 2 * * *", "2027-10-30T12:00Z", ["10-31T00:30", "11-01T01:30"]],
  [
    "an hourly routine fires in both of the repeated hours",
    "30 * * * *",
    "2027-10-31T00:00Z",
    ["10-31T00:30", "10-31T01:30", "10-31T02:30"]
  ],
  [
    "an hourly routine fires once an hour over the gap",
    "30 * * * *",
    "2027-03-28T00:00Z",
    ["03-28T00:30", "03-28T01:30", "03-28T02:30"]
  ]
])("%s", (_, cron, from, expected) => {
  let time = Date.parse(from)
  const next = () => new Date((time = nextTime({ cron, timeZone: "Europe/Berlin" }, time))).toISOString().slice(5, 16)
  expect(expected.map(next)).toEqual(expected)
})

it("a workflow that takes a secret cannot be offered for scheduling", () => {
  const args = { token: FieldMarking.secret(Schema.String) }
  const Sync = Workflow.make("sync", { description: "Syncs.", args }, () => Effect.void)
  expect(() => Routines.layer({ workflows: [Ask, Sync] })).toThrow('"sync" takes a secret argument')
})
