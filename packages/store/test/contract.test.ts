import { describe, expect, layer } from "@effect/vitest"
import { Clock, Effect, type Layer } from "effect"
import { TestClock } from "effect/testing"
import { type CurrentPrincipal, Principal } from "effect-spec-agents"
import { AgentStore } from "effect-spec-agents/agent"
import { Usage } from "effect-spec-agents/tools"
import { approvalRetentionMillis, currentOwner, type RunSnapshot } from "#agent"
import { databases, postgresInSchema, serverUrl } from "./databases.ts"
import {
  all,
  approval,
  as,
  asAda,
  asColleague,
  begin,
  calling,
  decision,
  event,
  forever,
  message,
  minute,
  outcome,
  says,
  started,
  state,
  step
} from "./fixtures.ts"

const stores: ReadonlyArray<{ name: string; layer: Layer.Layer<AgentStore, unknown> }> = [
  { name: "memory", layer: AgentStore.layerMemory },
  ...databases,
  ...(serverUrl ? [postgresInSchema] : [])
]

const ids = (records: ReadonlyArray<{ readonly id: unknown }>) => records.map(({ id }) => id)
const statuses = (records: ReadonlyArray<{ readonly status: string }>) => records.map(({ status }) => status)

/** What each operation on the conversation `chat`, the run `run` and the approval `a` comes to. */
const attempts = ({ conversations, runs, approvals }: AgentStore["Service"]) =>
  Effect.all({
    get: outcome(conversations.get("chat")),
    messages: outcome(conversations.messages("chat")),
    remove: outcome(conversations.remove("chat")),
    begin: outcome(runs.begin({ id: "next", conversationId: "chat", agent: "desk", leaseUntil: 0 }, says("Hi"))),
    claim: outcome(runs.claim({ id: "run", epoch: 1, leaseUntil: 0 })),
    commit: outcome(runs.commit({ id: "run", epoch: 1 }, { leaseUntil: 0 })),
    cancel: outcome(runs.cancel("run")),
    getRun: outcome(runs.get("run")),
    getApproval: outcome(approvals.get("a"))
  })

const lapse = TestClock.adjust(minute)

/** The ways in which the approvals of the paused run `run` end unused, with the outcome that each records. */
const endings: Record<
  string,
  readonly [string, (store: AgentStore["Service"]) => Effect.Effect<unknown, unknown, AgentStore | CurrentPrincipal>]
> = {
  "a new prompt and a cancel": ["withdrawn", ({ runs }) => Effect.andThen(begin("next"), runs.cancel("run"))],
  "a cancel": ["withdrawn", ({ runs }) => runs.cancel("run")],
  "two cancels at once": ["withdrawn", ({ runs }) => Effect.replicateEffect(runs.cancel("run"), 2, { concurrency: 2 })],
  "deleting the conversation": ["withdrawn", ({ conversations }) => conversations.remove("chat")],
  "the run's end": [
    "withdrawn",
    ({ runs }) =>
      Effect.flatMap(runs.claim({ id: "run", epoch: 1, leaseUntil: forever }), ({ run }) =>
        runs.commit(run, { state: state("failed") })
      )
  ],
  "a lapse that nobody comes back to": ["expired", () => lapse],
  "a lapse and a new prompt": ["expired", () => Effect.andThen(lapse, begin("next"))],
  "a lapse that a server and a cancel find at once": [
    "expired",
    ({ approvals, runs }) =>
      Effect.andThen(lapse, Effect.all([approvals.expire, runs.cancel("run")], { concurrency: 2 }))
  ]
}

describe.each(stores)("$name", (store) => {
  layer(store.layer)((it) => {
    const rule = (name: string, body: () => Effect.gen.Return<void, unknown, AgentStore | CurrentPrincipal>) =>
      it.effect(name, () => asAda(Effect.gen(body)))

    rule("a run can open its conversation, and leaves none if it cannot begin", function* () {
      const { conversations, runs } = yield* AgentStore
      const opening = {
        id: "run",
        conversationId: "chat\0",
        agent: "desk",
        leaseUntil: forever,
        opensConversation: true
      }
      const opened = yield* runs.begin(opening, says("Hello\0"))
      expect(opened.run).toEqual(yield* runs.get("run"))
      expect(opened.messages).toMatchObject([{ seq: 1, runId: "run", message: says("Hello\0") }])
      expect(yield* all(conversations.messages("chat\0"))).toEqual(opened.messages)
      expect(yield* outcome(runs.begin({ ...opening, conversationId: "other" }, says("Hi")))).toBe("StoreError")
      expect(yield* outcome(runs.begin({ ...opening, id: "other" }, says("Hi")))).toBe("StoreError")
      expect(yield* all(conversations.list)).toMatchObject([{ id: "chat\0", agent: "desk", metadata: {} }])
    })

    rule("a lease only rises, until it is given up", function* () {
      const { commit, run, runs } = yield* started()
      const lease = Effect.map(runs.get("run"), ({ leaseUntil }) => leaseUntil - run.leaseUntil)
      yield* Effect.andThen(commit({ leaseUntil: run.leaseUntil - 1 }), runs.renew(run, 1))
      expect(yield* lease).toBe(0)
      yield* runs.renew(run, 3 * minute)
      expect(yield* lease).toBe(2 * minute)
      yield* commit({ leaseUntil: 0 })
      expect((yield* runs.get("run")).leaseUntil).toBe(0)
      expect(yield* outcome(runs.renew({ ...run, epoch: 2 }, minute))).toBe("LeaseLost")
    })

    for (const [name, [ending, end]] of Object.entries(endings)) {
      rule(`${name} leaves one closing record for each open approval, a sub-run's too`, function* () {
        const store = yield* started()
        const { approvals, audit, commit, run, runs } = store
        const [owner, now] = [yield* currentOwner, yield* Clock.currentTimeMillis]
        const asked = (id: string, more = {}) =>
          approval(`${owner.tenantId} ${id}`, { createdAt: now, expiresAt: now + minute, ...more })
        const [pending, granted, below] = [asked("a"), asked("b", { status: "approved", decision }), asked("c")]
        const opening = {
          owner,
          transport: "agent",
          ipAddress: "192.0.2.1",
          runId: "run",
          agent: "desk",
          callId: pending.callId,
          name: "refund",
          arguments: { amount: 10, pin: "[secret]" },
          approvalId: pending.id
        } as const
        yield* runs.branch(run, { id: "sub", agent: "desk" })
        yield* runs.commit((yield* begin("sub", "sub")).run, { state: state("awaiting_approval"), approvals: [below] })
        yield* commit({
          state: state("awaiting_approval"),
          approvals: [pending, granted, asked("d", { status: "denied", decision })],
          audit: [{ ...opening, id: pending.id, outcome: "approval_required", durationMillis: 1, createdAt: now }]
        })

        yield* end(store)
        const closed = Effect.map(all(audit.list({})), (records) =>
          records
            .filter(({ outcome }) => outcome !== "approval_required")
            .sort((one, other) => one.approvalId!.localeCompare(other.approvalId!))
        )
        const records = yield* closed
        expect(records).toMatchObject([
          { ...opening, outcome: ending, createdAt: ending === "expired" ? now + minute : now },
          { approvalId: granted.id, approver: "ada", outcome: ending, arguments: null },
          { approvalId: below.id, runId: "sub", outcome: ending }
        ])
        yield* Effect.all([TestClock.adjust(2 * minute), approvals.expire, Effect.ignore(runs.cancel("run"))])
        expect(yield* closed).toEqual(records)
      })
    }

    rule("an approval outside a run is closed once, whether or not it is deleted before anyone looks", function* () {
      const { approvals, audit } = yield* AgentStore
      for (const wait of [minute, approvalRetentionMillis + minute]) {
        const { runId: _run, agent: _agent, ...outside } = approval(crypto.randomUUID())
        yield* approvals.ask({ ...outside, expiresAt: (yield* Clock.currentTimeMillis) + minute })
        yield* TestClock.adjust(wait)
        yield* approvals.ask({ ...outside, id: crypto.randomUUID() })
        const records = (yield* all(audit.list({}))).filter(({ approvalId }) => approvalId === outside.id)
        expect(records).toMatchObject([{ name: "refund", outcome: "expired" }])
      }
    })

    rule("an approval that lapses under a worker is left for it to use", function* () {
      const { approvals, audit, commit } = yield* started()
      yield* commit({ approvals: [approval("a", { status: "approved", expiresAt: 0 })] })
      yield* approvals.expire
      yield* commit({ useApproval: "a", state: state("completed") })
      expect([statuses(yield* approvals.ofRun("run")), yield* all(audit.list({}))]).toEqual([["used"], []])
    })

    rule("withdrawing a kind of approval leaves the others, and makes its run due", function* () {
      const { approvals, conversations, runs } = yield* AgentStore
      const agent = crypto.randomUUID()
      const [gone, kept] = (["approver", "owner"] as const).map((decider) => ({ agent, tool: "refund", decider }))
      yield* conversations.create({ id: "chat", agent, metadata: {} })
      const { run } = yield* runs.begin({ id: "run", conversationId: "chat", agent, leaseUntil: forever }, says("Hi"))
      const each = [approval("a", gone), approval("b", gone), approval("c", kept)]
      yield* runs.commit(run, { state: state("awaiting_approval"), approvals: each })
      expect(yield* approvals.kinds([agent])).toHaveLength(2)
      yield* approvals.withdraw({ ...gone!, id: "b" })
      expect(statuses(yield* approvals.ofRun("run"))).toEqual(["pending", "withdrawn", "pending"])
      expect(yield* runs.due({ agents: [agent], decidedBy: forever, limit: 9 })).toMatchObject([{ approvalId: "b" }])
      yield* approvals.withdraw(gone!)
      expect(yield* approvals.kinds([agent])).toEqual([kept])
    })

    rule("an offer stands until its time is over or its server replaces it", function* () {
      const { offers } = yield* AgentStore
      const offer = (agent: string) => ({ agent, tools: ["a\0"], withApprovers: [], namespaces: [] })
      const now = yield* Clock.currentTimeMillis
      yield* offers.announce("one", [offer("old")], now + minute)
      yield* offers.announce("one", [offer("new")], now + 2 * minute)
      yield* offers.announce("two", [offer("other")], now + minute)
      expect(yield* offers.current).toHaveLength(2)
      yield* TestClock.adjust(minute)
      expect(yield* offers.current).toEqual([offer("new")])
    })

    rule("a commit that ends a run withdraws its open approvals, and one that pauses it does not", function* () {
      for (const status of ["completed", "truncated", "failed", "cancelled", "step_limit"] as const) {
        const { commit, approvals } = yield* started(status, status)
        const each = (["pending", "approved", "approved", "denied"] as const).map((was, at) =>
          approval(`${status}${at}`, { status: was })
        )
        yield* commit({ approvals: each })
        yield* commit({ state: state(status), useApproval: `${status}2`, approvals: [approval(`${status}4`)] })
        expect(statuses(yield* approvals.ofRun(status))).toEqual(
          status === "step_limit"
            ? ["pending", "approved", "used", "denied", "pending"]
            : ["withdrawn", "withdrawn", "used", "denied", "withdrawn"]
        )
      }
    })

    rule("a conversation comes back as it was created, and its id is taken", function* () {
      const { conversations } = yield* AgentStore
      const now = yield* Clock.currentTimeMillis
      const draft = { id: "chat", agent: "desk", metadata: { topic: "refunds" } }
      const expected = { ...draft, createdAt: now, updatedAt: now }
      expect(yield* conversations.create(draft)).toStrictEqual(expected)
      expect(yield* outcome(conversations.create({ ...draft, metadata: {} }))).toBe("StoreError")
      expect(yield* conversations.get("chat")).toStrictEqual(expected)
    })

    rule("conversations are listed by last use, then by id, in pages", function* () {
      const { conversations } = yield* AgentStore
      for (const id of ["b", "z", "a", "B"]) yield* conversations.create({ id, agent: "desk", metadata: {} })
      yield* TestClock.adjust(1)
      yield* begin("run", "z")
      const source = yield* conversations.list
      expect(ids(yield* all(conversations.list))).toEqual(["z", "B", "a", "b"])
      expect(yield* source.count).toBe(4)
      expect(ids(yield* source.slice({ offset: 1, limit: 2, ordering: [] }))).toEqual(["B", "a"])
    })

    rule("a run begins at epoch 1, with its prompt after the conversation so far", function* () {
      const { commit } = yield* started()
      yield* commit({ message: calling(2, "call"), step: step(1), started: "call", state: state("completed") })
      const now = yield* Clock.currentTimeMillis
      const prompt = { message: says("Hello"), createdAt: now }
      expect(yield* begin("next")).toStrictEqual({
        run: {
          ...state("running"),
          id: "next",
          conversationId: "chat",
          agent: "desk",
          epoch: 1,
          leaseUntil: now + minute,
          lastEventId: 0,
          createdAt: now
        },
        messages: [{ seq: 1, runId: "run", ...prompt }, calling(2, "call"), { seq: 3, runId: "next", ...prompt }],
        started: ["call"],
        steps: [],
        approvals: []
      })
    })

    rule("messages are ordered by sequence number, never by time", function* () {
      const { commit, conversations } = yield* started()
      yield* commit({ message: message(10, { createdAt: 1 }) })
      yield* commit({ message: message(2, { createdAt: 2 }) })
      expect((yield* all(conversations.messages("chat"))).map(({ seq }) => seq)).toEqual([1, 2, 10])
    })

    rule("a conversation whose run has a worker takes no second run and cannot be removed", function* () {
      const { conversations } = yield* started()
      expect(yield* outcome(begin("next"))).toBe("Conflict")
      expect(yield* outcome(conversations.remove("chat"))).toBe("Conflict")
      expect(yield* all(conversations.messages("chat"))).toHaveLength(1)
    })

    rule("a new run cancels a paused one, and withdraws its approvals", function* () {
      const { approvals, commit, runs } = yield* started()
      yield* commit({ approvals: [approval("a")], state: state("awaiting_approval") })
      yield* begin("next")
      expect(yield* runs.get("run")).toMatchObject({ status: "cancelled", epoch: 2 })
      expect(statuses(yield* approvals.ofRun("run"))).toEqual(["withdrawn"])
    })

    rule("a new run cancels one whose lease has run out", function* () {
      const { commit } = yield* started()
      yield* TestClock.adjust(minute)
      yield* begin("next")
      expect(yield* outcome(commit({}))).toBe("LeaseLost")
    })

    rule("a run that fails to begin leaves the paused one as it was", function* () {
      const { commit, runs } = yield* started()
      yield* commit({ state: state("step_limit") })
      expect(yield* outcome(begin("run"))).toBe("StoreError")
      expect(yield* runs.get("run")).toMatchObject({ status: "step_limit", epoch: 1 })
    })

    rule("a run is given its own messages and those that the newest summary needs, and no others", function* () {
      const { commit, run, runs } = yield* started()
      const loaded = ({ messages, started }: RunSnapshot) => [messages.map(({ seq }) => seq), started.toSorted()]
      yield* commit({ message: calling(2, "old"), started: "old" })
      yield* commit({ message: message(3, { summarizes: 1, neededFrom: 2 }) })
      yield* commit({ message: calling(4, "new"), started: "new" })
      yield* commit({ message: message(5, { summarizes: 2, neededFrom: 4 }), leaseUntil: 0 })
      expect(loaded(yield* runs.claim({ ...run, leaseUntil: 0 }))).toEqual([
        [1, 2, 3, 4, 5],
        ["new", "old"]
      ])
      expect(loaded(yield* begin("next"))).toEqual([[4, 5, 6], ["new"]])
    })

    rule("a claim returns all that was committed", function* () {
      const { commit, run, runs } = yield* started()
      const owner = yield* currentOwner
      const reply = { ...calling(2, "call", "open", "unstarted"), provider: "scripted" }
      const result = message(3, { callId: "call", note: "A note" })
      const asked = ["z", "a", "m"].map((id) => approval(id, { owner, confirm: "Sure?", fixed: ["amount"] }))
      const paused = { status: "awaiting_approval", text: "Wait", usage: step(1).usage } as const
      yield* commit({ step: step(1), message: reply, started: "call", approvals: asked.slice(0, 2) })
      yield* commit({ step: step(2), message: result, started: "open", approvals: asked.slice(2) })
      yield* commit({ state: paused, events: [event(4)] })
      expect(yield* runs.claim({ ...run, leaseUntil: 1.5 })).toStrictEqual({
        run: { ...run, ...paused, status: "running", epoch: 2, leaseUntil: 1.5, lastEventId: 4 },
        messages: [expect.objectContaining({ seq: 1 }), reply, result],
        started: ["open"],
        steps: [step(1), step(2)],
        approvals: asked
      })
    })

    rule(
      "a run is claimed only at its epoch, once its lease has run out, and its old worker commits nothing",
      function* () {
        const { commit, conversations, run, runs } = yield* started()
        const claim = (epoch: number) => outcome(runs.claim({ id: "run", epoch, leaseUntil: forever }))
        yield* TestClock.adjust(minute - 1)
        expect(yield* claim(1)).toBe("LeaseLost")
        yield* TestClock.adjust(1)
        expect([yield* claim(2), yield* claim(1), yield* claim(1)]).toEqual(["LeaseLost", "ok", "LeaseLost"])
        expect(yield* outcome(commit({ message: message(2), events: [event(1)] }))).toBe("LeaseLost")
        expect(yield* all(conversations.messages("chat"))).toHaveLength(1)
        expect(yield* runs.get("run")).toStrictEqual({ ...run, epoch: 2, leaseUntil: forever })
      }
    )

    rule("a commit renews the lease, even one that had run out", function* () {
      const { commit } = yield* started()
      yield* TestClock.adjust(minute)
      yield* commit({ leaseUntil: forever })
      expect(yield* outcome(begin("next"))).toBe("Conflict")
    })

    rule("a run that has ended is not claimed, committed to or cancelled", function* () {
      for (const status of ["completed", "truncated", "failed", "cancelled"] as const) {
        const { commit, run, runs } = yield* started(status, status)
        yield* commit({ state: state(status), leaseUntil: 0 })
        expect(yield* outcome(runs.claim(run))).toBe("LeaseLost")
        expect(yield* outcome(commit({}))).toBe("LeaseLost")
        expect(yield* runs.cancel(status)).toMatchObject({ status, epoch: 1 })
      }
    })

    rule("a new state replaces the old one whole, and a commit without one keeps it", function* () {
      const { commit, run, runs } = yield* started()
      const troubled = { ...state("running"), error: { code: "internal", message: "Oh" } }
      yield* commit({ state: troubled })
      yield* commit({})
      expect(yield* runs.get("run")).toStrictEqual({ ...run, ...troubled })
      yield* commit({ state: state("running") })
      expect(yield* runs.get("run")).toStrictEqual(run)
    })

    rule("a commit that repeats a sequence number, result, step or approval changes nothing", function* () {
      const { approvals, commit, conversations, run, runs } = yield* started()
      yield* commit({ message: message(2, { callId: "call" }), step: step(1), approvals: [approval("a")] })
      yield* approvals.decide("a", "approved", decision)
      const rest = { state: state("completed"), events: [event(1)], useApproval: "a", message: message(3) }
      for (const repeat of [
        { message: message(2) },
        { message: message(3, { callId: "call" }) },
        { step: step(1) },
        { approvals: [approval("a")] }
      ]) {
        expect(yield* outcome(commit({ ...rest, ...repeat }))).toBe("StoreError")
      }
      expect(yield* runs.get("run")).toStrictEqual(run)
      expect(yield* runs.events("run", 0)).toEqual([])
      expect(yield* all(conversations.messages("chat"))).toHaveLength(2)
      expect(statuses(yield* approvals.ofRun("run"))).toEqual(["approved"])
    })

    rule("an approval is used once, when approved, by its own run at its epoch", function* () {
      const { approvals, commit, conversations, runs } = yield* started()
      const other = yield* started("other", "elsewhere")
      yield* commit({ approvals: [approval("a")] })
      const use = { useApproval: "a", message: message(2) }
      expect(yield* outcome(commit(use))).toBe("LeaseLost")
      yield* approvals.decide("a", "approved", decision)
      expect(yield* outcome(other.commit(use))).toBe("LeaseLost")
      expect(yield* outcome(runs.commit({ id: "run", epoch: 2 }, { leaseUntil: 0, ...use }))).toBe("LeaseLost")
      yield* commit(use)
      expect(yield* outcome(commit({ ...use, message: message(3) }))).toBe("LeaseLost")
      expect(yield* approvals.get("a")).toMatchObject({ status: "used", decision })
      expect(yield* all(conversations.messages("chat"))).toHaveLength(2)
    })

    rule("cancelling fences the worker, and withdraws what is pending or approved", function* () {
      const { approvals, commit, run, runs } = yield* started()
      const each = ["pending", "approved", "denied", "used"] as const
      yield* commit({ approvals: each.map((status) => approval(status, { status })) })
      expect(yield* runs.cancel("run")).toStrictEqual({ ...run, status: "cancelled", epoch: 2 })
      expect(yield* outcome(commit({}))).toBe("LeaseLost")
      expect(statuses(yield* approvals.ofRun("run"))).toEqual(["withdrawn", "withdrawn", "denied", "used"])
      expect(yield* outcome(approvals.decide("pending", "approved", decision))).toBe("Conflict")
    })

    rule("a run that waits for staff stays open at a prompt, and is claimed only between other runs", function* () {
      const { approvals, commit, runs } = yield* started()
      const asked = [approval("own"), approval("staff", { decider: "approver" })]
      yield* commit({ state: state("awaiting_approval"), approvals: asked })
      const { run: next } = yield* begin("next")
      const open = yield* runs.open("chat")
      expect(open.map(({ run, approvals }) => [run.id, statuses(approvals)])).toEqual([
        ["run", ["withdrawn", "pending"]],
        ["next", []]
      ])
      const claim = runs.claim({ id: "run", epoch: 1, leaseUntil: forever })
      expect(yield* outcome(claim)).toBe("Conflict")
      yield* Effect.andThen(runs.commit(next, { leaseUntil: 0 }), claim)
      expect(yield* outcome(runs.commit(next, {}))).toBe("LeaseLost")
      // Its worker may be using it.
      expect((yield* approvals.retract("staff")).status).toBe("pending")
    })

    rule("open runs, results and withdrawals are their owner's alone", function* () {
      const { approvals, commit, runs } = yield* started()
      yield* commit({ message: message(2, { callId: "call" }), approvals: [approval("a")], leaseUntil: 0 })
      const look = Effect.all([runs.open("chat"), runs.result("run", "call"), outcome(approvals.retract("a"))])
      for (const asOther of [asColleague("grace"), asAda])
        expect(yield* asOther(look)).toEqual([[], undefined, "NotFound"])
      expect(yield* look).toMatchObject([[{ run: { id: "run" } }], { seq: 2 }, "ok"])
      expect((yield* approvals.get("a")).status).toBe("withdrawn")
    })

    rule("a result is found under its own run and call", function* () {
      const { commit, runs } = yield* started()
      yield* commit({ message: message(2, { callId: "call" }), state: state("completed") })
      yield* begin("next")
      expect(yield* runs.hasResult("run", "call")).toBe(true)
      expect(yield* runs.hasResult("run", "other")).toBe(false)
      expect(yield* runs.hasResult("next", "call")).toBe(false)
    })

    rule("a run is told which calls have a result in its own conversation", function* () {
      const { commit, runs } = yield* started()
      yield* commit({ message: message(2, { callId: "call" }), state: state("completed") })
      yield* Effect.andThen(begin("next"), started("apart", "elsewhere"))
      expect(yield* runs.answered("next", ["other", "call", "\0"])).toEqual(["call"])
      expect(yield* runs.answered("apart", ["call"])).toEqual([])
      expect(yield* asColleague("grace")(runs.answered("next", ["call"]))).toEqual([])
    })

    rule("events are read from any id, also from the middle of a commit", function* () {
      const { commit, runs } = yield* started()
      yield* commit({ events: [event(1), event(2), event(5)] })
      yield* commit({ events: [] })
      yield* commit({ events: [event(6), event(2 ** 40)] })
      expect(yield* runs.events("run", 2)).toStrictEqual([event(5), event(6), event(2 ** 40)])
      expect(ids(yield* runs.events("run", 0))).toEqual([1, 2, 5, 6, 2 ** 40])
      expect(yield* runs.events("run", 1e30)).toEqual([])
      expect((yield* runs.get("run")).lastEventId).toBe(2 ** 40)
    })

    rule("the first decision is final", function* () {
      const { approvals, commit } = yield* started()
      yield* commit({ approvals: [approval("a")] })
      const changed = { ...decision, reason: "Less", arguments: { amount: 5 } }
      const expected = approval("a", { owner: yield* currentOwner, status: "approved", decision: changed })
      expect(yield* asColleague("grace")(approvals.decide("a", "approved", changed))).toStrictEqual(expected)
      expect(yield* outcome(approvals.decide("a", "denied", decision))).toBe("Conflict")
      expect(yield* approvals.get("a")).toStrictEqual(expected)
    })

    rule("an expired approval is neither listed nor decided", function* () {
      const { approvals, commit } = yield* started()
      yield* commit({ approvals: [approval("a", { expiresAt: (yield* Clock.currentTimeMillis) + 1 })] })
      expect(ids(yield* all(approvals.decidable([])))).toEqual(["a"])
      yield* TestClock.adjust(1)
      expect(yield* all(approvals.decidable([]))).toEqual([])
      expect(yield* outcome(approvals.decide("a", "approved", decision))).toBe("Conflict")
    })

    rule("an approval is listed to those whom its decider admits, oldest first", function* () {
      const { approvals, commit } = yield* started()
      yield* commit({
        approvals: [
          approval("owner", { createdAt: 3 }),
          approval("approver", { decider: "approver", createdAt: 2 }),
          approval("other", { decider: "other_approver", createdAt: 2 }),
          approval("decided", { decider: "approver", status: "denied" })
        ]
      })
      const listed = (...rights: Array<[string, string]>) =>
        Effect.map(all(approvals.decidable(rights.map(([agent, tool]) => ({ agent, tool })))), ids)
      const grace = asColleague("grace")
      expect(yield* listed()).toEqual(["owner"])
      expect(yield* listed(["desk", "refund"])).toEqual(["approver", "owner"])
      expect(yield* grace(listed(["desk", "refund"]))).toEqual(["approver", "other"])
      expect(yield* grace(listed(["desk", "book"], ["sales", "refund"]))).toEqual([])
      expect(yield* as({ id: "ada" })(listed(["desk", "refund"]))).toEqual([])
    })

    rule("removing a conversation removes all that belongs to it, and nothing else", function* () {
      const { approvals, commit, conversations, runs } = yield* started()
      yield* started("other", "elsewhere")
      const change = { message: calling(2, "call"), step: step(1), started: "call", events: [event(1)] }
      yield* commit({ ...change, approvals: [approval("a")], state: state("awaiting_approval") })
      yield* conversations.remove("chat")
      expect(ids(yield* all(conversations.list))).toEqual(["elsewhere"])
      expect(yield* outcome(runs.get("run"))).toBe("NotFound")
      expect(yield* outcome(approvals.get("a"))).toBe("NotFound")
      yield* conversations.create({ id: "chat", agent: "desk", metadata: {} })
      expect(yield* begin()).toMatchObject({ messages: [{ seq: 1 }], started: [], steps: [], approvals: [] })
      expect(yield* runs.events("run", 0)).toEqual([])
    })

    rule("another owner's id looks like a missing one, and only approvals are seen across a tenant", function* () {
      const { approvals, commit, conversations, runs } = yield* started()
      const change = { message: message(2, { callId: "call" }), events: [event(1)], approvals: [approval("a")] }
      yield* commit({ ...change, leaseUntil: 0 })
      const look = Effect.all([
        attempts(yield* AgentStore),
        all(conversations.list),
        runs.events("run", 0),
        runs.hasResult("run", "call"),
        approvals.ofRun("run")
      ])
      const missing = {
        get: "NotFound",
        messages: "NotFound",
        remove: "NotFound",
        begin: "NotFound",
        claim: "LeaseLost",
        commit: "LeaseLost",
        cancel: "NotFound",
        getRun: "NotFound"
      }
      expect(yield* asColleague("grace")(look)).toEqual([{ ...missing, getApproval: "ok" }, [], [], false, []])
      expect(yield* asAda(look)).toEqual([{ ...missing, getApproval: "NotFound" }, [], [], false, []])
      expect(yield* outcome(asAda(approvals.decide("a", "approved", decision)))).toBe("NotFound")
      expect(yield* outcome(asColleague("grace")(started()))).toBe("ok")
      expect(yield* runs.get("run")).toMatchObject({ status: "running", epoch: 1, lastEventId: 1 })
    })

    rule("a caller who has not signed in is not permitted", function* () {
      const outcomes = yield* as(Principal.anonymous)(attempts(yield* AgentStore))
      expect(new Set(Object.values(outcomes))).toEqual(new Set(["NotPermitted"]))
    })

    const lookalikes = ["", "\0", "\\u0000", "\ud800", "\ud801", "\ufffd", "\ufeff", "\\ufeff", '"', "'", "A", "a"]

    rule("ids that differ in any way never collide", function* () {
      const { conversations } = yield* AgentStore
      const { tenantId } = yield* Principal
      const owners = lookalikes.flatMap((text) => [
        { id: `${text}x`, tenantId },
        { id: "y", tenantId: `${text}${tenantId}` }
      ])
      for (const [index, owner] of owners.entries()) {
        yield* as(owner)(conversations.create({ id: "chat", agent: "desk", metadata: { index } }))
      }
      for (const [index, owner] of owners.entries()) {
        expect(yield* as(owner)(all(conversations.list))).toMatchObject([{ metadata: { index } }])
      }
    })

    rule("an id that a database could not hold looks missing", function* () {
      const { approvals, conversations, runs } = yield* started()
      for (const odd of ["\0", "\ud800"]) {
        expect(yield* outcome(conversations.get(`chat${odd}`))).toBe("NotFound")
        expect(yield* outcome(runs.cancel(`run${odd}`))).toBe("NotFound")
        expect(yield* outcome(approvals.decide(odd, "denied", decision))).toBe("NotFound")
        expect(yield* runs.hasResult("run", odd)).toBe(false)
      }
    })

    rule("whatever text went in comes out, with keys in their order", function* () {
      const { approvals, conversations, runs } = yield* AgentStore
      const text = `\ufeff${lookalikes.join(" ")} \udc00 😀 \\ \n $1 {,} '); --`
      const json = { zebra: text, [text]: [{ b: 1, a: null }], snake_case: 1e21, camelCase: true }
      const owner = yield* currentOwner
      const names = { id: text, agent: text }
      const stored = message(2, { runId: text, message: says(text), provider: text, callId: text, note: text })
      const taken = { ...step(1), provider: text, model: text, finishReason: text }
      const asked = approval(text, {
        owner,
        runId: text,
        callId: text,
        agent: text,
        tool: text,
        decider: "approver",
        arguments: json,
        fixed: [text],
        summary: text,
        confirm: text
      })
      const paused = { status: "step_limit", text, usage: Usage.zero, error: { code: text, message: text } } as const
      const decided = { by: text, at: 7, reason: text, arguments: json }

      yield* conversations.create({ ...names, metadata: json })
      const { run } = yield* runs.begin(
        { ...names, conversationId: text, master: { kind: text, id: text }, leaseUntil: forever },
        says(text)
      )
      yield* runs.commit(run, {
        leaseUntil: 0,
        state: paused,
        message: stored,
        step: taken,
        started: text,
        approvals: [asked],
        events: [event(1, text)]
      })
      yield* runs.commit(yield* Effect.map(runs.claim(run), ({ run }) => run), {
        message: calling(3, text),
        state: paused
      })
      expect(yield* all(approvals.decidable([{ agent: text, tool: text }]))).toStrictEqual([asked])
      yield* approvals.decide(text, "denied", decided)

      const snapshot = yield* runs.claim({ ...run, epoch: 2 })
      const conversation = yield* conversations.get(text)
      expect(snapshot).toMatchObject({
        run: { ...names, conversationId: text, master: { kind: text, id: text }, text, error: paused.error },
        messages: [{ message: says(text) }, stored, calling(3, text)],
        started: [text],
        steps: [taken],
        approvals: [{ ...asked, status: "denied", decision: decided }]
      })
      expect(conversation).toMatchObject(names)
      expect(yield* runs.events(text, 0)).toStrictEqual([event(1, text)])
      const [read] = snapshot.approvals
      for (const value of [conversation.metadata, read?.arguments, read?.decision?.arguments]) {
        expect(JSON.stringify(value)).toBe(JSON.stringify(json))
      }
    })
  })
})
