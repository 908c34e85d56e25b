import { randomUUID } from "node:crypto"
import { Clock, Effect } from "effect"
import { TestClock } from "effect/testing"
import { type PageSource, Principal } from "effect-spec-agents"
import { AgentStore, type RunEvent } from "effect-spec-agents/agent"
import { Usage } from "effect-spec-agents/tools"
import type { Approval, DueRoutine, RunState, Step, StoredMessage } from "#agent"

export const minute = 60_000

/** Later than any test's clock. */
export const forever = 9e12

export const as = (principal: Principal) => Effect.provideService(Principal, principal)

/** Runs a test as `ada` in a tenant of its own, so that tests can share a database. */
export const asAda = <A, E, R>(effect: Effect.Effect<A, E, R>) =>
  Effect.suspend(() => as({ id: "ada", tenantId: randomUUID() })(effect))

/** As another principal of the current tenant. */
export const asColleague =
  (id: string) =>
  <A, E, R>(effect: Effect.Effect<A, E, R>) =>
    Principal.use(({ tenantId }) => as({ id, tenantId })(effect))

export const says = (content: string): StoredMessage["message"] => ({ role: "user", content })

export const message = (seq: number, more: Partial<StoredMessage> = {}): StoredMessage => ({
  seq,
  runId: "run",
  message: { role: "assistant", content: `Message ${seq}` },
  createdAt: 5,
  ...more
})

/** A reply that makes these calls. */
export const calling = (seq: number, ...ids: ReadonlyArray<string>): StoredMessage =>
  message(seq, {
    message: { role: "assistant", content: ids.map((id) => ({ type: "tool-call", id, name: "refund", params: {} })) }
  })

export const step = (index: number): Step => ({
  index,
  provider: "scripted",
  model: "scripted",
  finishReason: "stop",
  usage: { inputTokens: 1, cacheReadTokens: 2, cacheWriteTokens: 3, outputTokens: 4 },
  createdAt: 5
})

export const state = (status: RunState["status"]): RunState => ({ status, text: "", usage: Usage.zero })

export const event = (id: number, delta = "text"): RunEvent => ({ id, type: "text_delta", step: 1, delta })

export const approval = (id: string, more: Partial<Approval> = {}): Approval => ({
  id,
  owner: { tenantId: "", id: "ada" },
  runId: "run",
  callId: `call_${id}`,
  agent: "desk",
  tool: "refund",
  arguments: { amount: 10 },
  fixed: [],
  summary: "Refund",
  decider: "owner",
  status: "pending",
  createdAt: 5,
  expiresAt: forever,
  ...more
})

export const routine = (name: string, more: Partial<DueRoutine> = {}) => ({
  id: randomUUID(),
  name,
  cron: "0 9 * * *",
  timeZone: "UTC",
  task: { kind: "agent", target: "desk", prompt: "Hello" } as const,
  nextAt: forever,
  ...more
})

export const decision = { by: "ada", at: 7 }

/** Begins a run with a lease of a minute. */
export const begin = Effect.fnUntraced(function* (id = "run", conversationId = "chat") {
  const { runs } = yield* AgentStore
  const leaseUntil = (yield* Clock.currentTimeMillis) + minute
  return yield* runs.begin({ id, conversationId, agent: "desk", leaseUntil }, says("Hello"))
})

/** The store, with a new conversation and a run of it. */
export const started = Effect.fnUntraced(function* (id = "run", conversationId = "chat") {
  const store = yield* AgentStore
  yield* store.conversations.create({ id: conversationId, agent: "desk", metadata: {} })
  const { run } = yield* begin(id, conversationId)
  const commit = (change: Partial<Parameters<typeof store.runs.commit>[1]>) =>
    store.runs.commit(run, { leaseUntil: run.leaseUntil, ...change })
  return { ...store, run, commit }
})

export const all = <A, E, E2, R>(source: Effect.Effect<PageSource<A, E>, E2, R>) =>
  Effect.flatMap(source, ({ slice }) => slice({ offset: 0, limit: 1000, ordering: [] }))

/** `ok`, or the tag of the error. */
export const outcome = <A, E extends { readonly _tag: string }, R>(effect: Effect.Effect<A, E, R>) =>
  Effect.match(effect, { onSuccess: () => "ok", onFailure: (error): string => error._tag })

/** Lets the test's clock run, and the database answer, until an effect gives something that `holds`. */
export const eventually = <A, E, R>(effect: Effect.Effect<A, E, R>, holds: (value: A) => unknown) =>
  Effect.gen(function* () {
    while (true) {
      const value = yield* effect
      if (holds(value)) return value
      yield* Effect.andThen(TestClock.adjust("250 millis"), TestClock.withLive(Effect.sleep(5)))
    }
  })
