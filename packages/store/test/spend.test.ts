import { spawn } from "node:child_process"
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { createInterface } from "node:readline"
import { expect, it, layer } from "@effect/vitest"
import { Effect } from "effect"
import { AgentStore, type Spend, UsageTracker } from "effect-spec-agents/agent"
import { Store } from "effect-spec-agents/store"
import { currentOwner } from "#agent"
import { built } from "../../testing/test/built.ts"
import { databases, serverUrl, throwawayUrl } from "./databases.ts"
import { as, asAda, asColleague, outcome, started } from "./fixtures.ts"

const program = "packages/store/test/spender.ts"
const build = serverUrl ? await built(program) : undefined

const day = 86_400_000
const usage = { inputTokens: 1, cacheReadTokens: 2, cacheWriteTokens: 3, outputTokens: 4 }
const call = (more: Partial<Spend> = {}): Spend => ({
  id: randomUUID(),
  runId: "run",
  agent: "desk",
  provider: "acme",
  model: "small",
  status: "reported",
  step: 1,
  usage,
  usd: 0.1,
  createdAt: 0,
  ...more
})
const account = () => ({ id: `"\0${randomUUID()}`, owner: { tenantId: "", id: "" } })

for (const store of [{ name: "memory", layer: AgentStore.layerMemory }, ...databases]) {
  layer(store.layer, { timeout: "60 seconds" })(`spend in ${store.name}`, (it) => {
    it.effect("gives a run's calls back as they went in, to their owner alone", () =>
      Effect.gen(function* () {
        const { spend } = yield* AgentStore
        const calls = [call({ model: "\ufeffa\0\ud800'" }), call({ usd: null, step: 2 })]
        yield* Effect.forEach(calls, spend.record)
        expect(yield* spend.ofRun("run")).toEqual(calls)
        expect(yield* asColleague("bob")(spend.ofRun("run"))).toEqual([])
        expect(yield* asAda(spend.ofRun("run"))).toEqual([])
      }).pipe(asAda)
    )

    it.effect("a commit's calls stand or fall with it, in order", () =>
      Effect.gen(function* () {
        const { commit, runs, spend } = yield* started()
        const calls = [call({ model: "\ufeffa\0\ud800'", usd: 0.1 + 0.2 }), call({ usd: null, step: 2 })]
        yield* commit({ spend: calls })
        yield* runs.cancel("run")
        expect(yield* outcome(commit({ spend: [call()] }))).toBe("LeaseLost")
        expect(yield* spend.ofRun("run")).toEqual(calls)
      }).pipe(asAda)
    )

    it.effect("records a call once, though a commit has stored it", () =>
      Effect.gen(function* () {
        const { commit, spend } = yield* started()
        const [first, second] = [call(), call()]
        yield* commit({ spend: [first] })
        yield* Effect.forEach([first, second, second], spend.record)
        expect(yield* spend.ofRun("run")).toEqual([first, second])
      }).pipe(asAda)
    )

    it.effect("sums by any dimensions, exactly, and never past the tenant", () =>
      Effect.gen(function* () {
        const { spend } = yield* AgentStore
        expect(yield* UsageTracker.totals()).toEqual([])
        yield* spend.record(call({ createdAt: day, agent: "sales", runId: "next", model: "large", usd: null }))
        yield* spend.record(call({ createdAt: day - 1, usd: 0.2 }))
        yield* spend.record(call())
        yield* asColleague("bob")(spend.record(call({ usd: 5 })))
        yield* asAda(spend.record(call({ usd: 100 })))

        const tripled = { inputTokens: 3, cacheReadTokens: 6, cacheWriteTokens: 9, outputTokens: 12 }
        expect(yield* UsageTracker.totals()).toEqual([{ calls: 3, unpricedCalls: 1, usage: tripled, usd: 0.3 }])
        expect(yield* UsageTracker.totals({ by: ["day", "model", "agent", "run", "day"] })).toMatchObject([
          { day: "1970-01-01", model: "acme:small", agent: "desk", run: "run", calls: 2, usd: 0.3 },
          { day: "1970-01-02", model: "acme:large", agent: "sales", run: "next", calls: 1, usd: 0 }
        ])
        expect(yield* UsageTracker.totals({ by: ["principal"], scope: "tenant" })).toMatchObject([
          { principal: "ada", usd: 0.3 },
          { principal: "bob", usd: 5 }
        ])
        expect(yield* UsageTracker.totals({ since: day - 1, until: day })).toMatchObject([{ calls: 1, usd: 0.2 }])
      }).pipe(asAda)
    )

    it.effect("reserves from every account or from none, up to the limit itself", () =>
      Effect.gen(function* () {
        const { spend } = yield* AgentStore
        const [wide, narrow, first] = [account(), account(), call({ status: "reserved" })]
        const holds = (amount: number) => [
          { account: wide, amount, limit: 100 },
          { account: narrow, amount, limit: 10 }
        ]
        expect(yield* spend.reserve(first, holds(10))).toEqual([])
        expect(yield* spend.reserve(call({ status: "reserved" }), holds(1))).toEqual([narrow.id])
        expect(yield* spend.balance(wide.id)).toEqual({ used: 10, reserved: 10 })
        expect(yield* spend.ofRun("run")).toEqual([first])
        expect(yield* UsageTracker.totals()).toEqual([])

        yield* spend.settle({ ...first, status: "reported" }, new Map([wide, narrow].map(({ id }) => [id, -7])))
        expect(yield* spend.balance(narrow.id)).toEqual({ used: 3, reserved: 0 })
        expect(yield* UsageTracker.totals()).toMatchObject([{ calls: 1 }])
      }).pipe(asAda)
    )

    it.effect("lists a budget's fullest accounts, the refused first, and never past the tenant or the period", () =>
      Effect.gen(function* () {
        const [{ spend }, { tenantId }, idStart] = [yield* AgentStore, yield* currentOwner, `%_"${randomUUID()}`]
        const hold = (id: string, amount: number, period = "today", tenant = tenantId) => ({
          account: { id: `${idStart}\0${id}${period}`, owner: { tenantId: tenant, id } },
          amount,
          limit: 10
        })
        const others = [hold("old", 9, "yesterday"), hold("foreign", 9, "today", "another tenant")]
        for (const each of [hold("ada", 2), hold("b\0b", 7), hold("cy", 1), ...others])
          yield* spend.reserve(call({ status: "reserved" }), [each])
        const notice = { type: "budget.reached", data: { ownerId: "dee", budget: "daily" } }
        yield* spend.reached(hold("dee", 11), notice)

        expect(yield* spend.fullest({ idStart, idEnd: "today", limit: 10 }, 3)).toEqual([
          { ownerId: "dee", used: 0, isReached: true },
          { ownerId: "b\0b", used: 7, isReached: false },
          { ownerId: "ada", used: 2, isReached: false }
        ])
        const raised = yield* spend.fullest({ idStart, idEnd: "today", limit: 20 }, 9)
        expect(raised.at(-1)).toEqual({ ownerId: "dee", used: 0, isReached: false })
      }).pipe(asAda)
    )

    it.effect("settles a lost call at what it reserved, until its worker says better", () =>
      Effect.gen(function* () {
        const { spend } = yield* AgentStore
        const [own, lost] = [account(), call({ status: "reserved" })]
        yield* spend.reserve(lost, [{ account: own, amount: 10, limit: 10 }])
        yield* asColleague("bob")(spend.recover("run"))
        expect(yield* spend.balance(own.id)).toEqual({ used: 10, reserved: 10 })
        yield* spend.recover("run")
        expect(yield* spend.balance(own.id)).toEqual({ used: 10, reserved: 0 })
        expect(yield* spend.ofRun("run")).toMatchObject([{ status: "estimated" }])
        yield* spend.settle({ ...lost, status: "reported" }, new Map([[own.id, -6]]))
        expect(yield* spend.balance(own.id)).toEqual({ used: 4, reserved: 0 })
      }).pipe(asAda)
    )

    it.effect("lets no more through than fit, in whatever order calls name their accounts", () =>
      Effect.gen(function* () {
        const { spend } = yield* AgentStore
        const holds = [account(), account()].map((account) => ({ account, amount: 1, limit: 12 }))
        const one = Effect.fnUntraced(function* (at: number) {
          const [made, own] = [call({ status: "reserved" }), at % 2 ? holds : holds.toReversed()]
          if ((yield* spend.reserve(made, own)).length > 0) return
          yield* spend.settle({ ...made, status: "reported" }, new Map(own.map(({ account }) => [account.id, 0])))
        })
        yield* Effect.forEach(Array(30).keys(), one, { concurrency: "unbounded" })
        expect(yield* spend.ofRun("run")).toHaveLength(12)
        expect(yield* spend.balance(holds[0]!.account.id)).toEqual({ used: 12, reserved: 0 })
      }).pipe(asAda)
    )
  })
}

/** Starts `spender.ts`, and reads it line by line. */
const spender = (url: string) =>
  Effect.acquireRelease(
    Effect.sync(() => {
      const args = build!.argsOf(program)
      const child = spawn(process.execPath, args, { env: { DATABASE_URL: url }, stdio: ["pipe", "pipe", "inherit"] })
      const lines = createInterface(child.stdout)[Symbol.asyncIterator]()
      return { child, exited: once(child, "exit"), line: Effect.promise(async () => (await lines.next()).value) }
    }),
    ({ child, exited }) => Effect.promise(() => (child.kill(), exited))
  )

it.live.skipIf(!serverUrl)(
  "fifty runs at once, in two processes, cannot together pass a budget",
  () =>
    Effect.gen(function* () {
      const url = yield* throwawayUrl
      const processes = [yield* spender(url), yield* spender(url)]
      const round = Effect.suspend(() => {
        for (const { child } of processes) child.stdin.write("\n")
        return Effect.forEach(processes, ({ line }) => line)
      })
      expect(yield* Effect.forEach(processes, ({ line }) => line)).toEqual(["ready", "ready"])
      expect(yield* round).toEqual(["all asked", "all asked"])
      const endings: Array<string> = (yield* round).flatMap((line) => JSON.parse(line))

      const [total] = yield* UsageTracker.totals({ scope: "tenant" }).pipe(
        as({ id: "ada" }),
        Effect.provide(Store.layerPostgres({ url }))
      )
      expect(total!.usage.inputTokens + total!.usage.outputTokens).toBe(9 * 1005)
      expect(endings.toSorted()).toEqual([...Array(41).fill("budget_exceeded"), ...Array(9).fill("completed")])
    }),
  120_000
)
