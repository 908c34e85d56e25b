// Seeded: a scripted model that misbehaves at random, and a user who cancels, decides and prompts at any moment.
import { expect, it } from "@effect/vitest"
import { Effect, Exit, Layer, Logger, Random, Schema, Scope } from "effect"
import { Permission, ServiceSpec, SpecRegistry, Transactor } from "effect-spec-agents"
import { Agent, AgentStore, Runs } from "effect-spec-agents/agent"
import { layerPrincipal, type ScriptedReply, scriptedModel } from "effect-spec-agents/testing"
import { SpecToolset, Tool } from "effect-spec-agents/tools"
import { overloaded } from "./shop.ts"
import { historyFaults } from "./validHistory.ts"

const pick = <const A>(options: ReadonlyArray<A>) =>
  Effect.map(Random.next, (share) => options[Math.floor(share * options.length)]!)

/** Lets other fibers take a few turns. */
const dawdle = Effect.flatMap(pick([0, 0, 1, 2, 5]), (turns) => Effect.replicateEffect(Effect.yieldNow, turns))

const play = Effect.fnUntraced(function* (reached: Set<string>) {
  // Every call carries a ticket of its own, so a ticket that is written twice is a call that ran twice.
  let tickets = 0
  const [written, approved, forbidden] = [new Set<number>(), new Set<unknown>(), new Set<number>()]
  const faults: Array<string> = []

  const write = (isGated: boolean, ticket: number) =>
    Effect.suspend(() => {
      if (written.has(ticket)) faults.push("a write ran twice")
      if (isGated && !approved.has(ticket)) faults.push("a write ran unapproved")
      if (forbidden.has(ticket)) faults.push("a call of an unfinished reply ran")
      written.add(ticket)
      reached.add(isGated ? "gated write" : "write")
      return dawdle
    })
  const options = { description: "Write a ticket.", reads: { ticket: Schema.Int } }
  class Pay extends ServiceSpec<Pay>()("pay", options)
    .permissions(Permission.SignedIn)
    .service(({ args }) => write(true, args.ticket)) {}
  class Log extends ServiceSpec<Log>()("log", { ...options, destructive: false })
    .permissions(Permission.SignedIn)
    .service(({ args }) => write(false, args.ticket)) {}
  const specs = SpecRegistry.make(Pay, Log)
  const plain = { description: "Take a ticket.", parameters: options.reads }
  const agent = Agent.make("a", {
    toolsets: [SpecToolset.make(specs)],
    tools: [
      Tool.make("read", { ...plain, readOnly: true, handler: () => Effect.as(dawdle, "\ud83d") }),
      Tool.make("wipe", {
        ...plain,
        destructive: true,
        handler: ({ ticket }) => Effect.andThen(write(true, ticket), Effect.die("lost"))
      })
    ],
    maxToolIterations: 2,
    retry: { times: 1, baseDelay: 0 }
  })

  const someCall = Effect.gen(function* () {
    const ticket = ++tickets
    const good = { ticket }
    return {
      id: yield* pick([undefined, undefined, "same", "same", "", "a b", "x".repeat(50)]),
      name: yield* pick(["pay", "pay", "pay", "log", "log", "read", "read", "wipe", "nope", "", "toString", "\ud83d"]),
      arguments: yield* pick([
        good,
        good,
        good,
        good,
        good,
        good,
        JSON.stringify(good),
        '{"ticket":',
        "",
        [1],
        { "\ud83d": 1 }
      ])
    }
  })
  const model = scriptedModel(({ messages }) =>
    Effect.gen(function* () {
      faults.push(...historyFaults(messages))
      const history = JSON.stringify(messages)
      for (const code of ["outcome_unknown", "cancelled", "denied", "unknown_tool", "invalid_arguments", "_note"]) {
        if (history.includes(`"${code}"`)) reached.add(`told ${code}`)
      }
      yield* dawdle
      const first = tickets + 1
      const calls = yield* Effect.replicateEffect(someCall, yield* pick([0, 1, 1, 2, 4]))
      const end = yield* pick<Exclude<ScriptedReply, string>>([
        ...Array(8).fill({}),
        { finish: "length" },
        { finish: "none" },
        { finish: "content-filter" },
        { error: overloaded }
      ])
      if (end.finish ?? end.error) calls.forEach((_, at) => forbidden.add(first + at))
      return {
        ...end,
        calls,
        text: yield* pick([[], "", " ", "Text.", "\ud83d"]),
        reasoning: yield* pick([undefined, "Hm\ud83d"])
      }
    })
  )

  yield* Effect.gen(function* () {
    const store = yield* AgentStore
    const { id: conversationId } = yield* agent.startConversation()
    const runs: Array<string> = []
    let server = yield* Scope.make()
    const fork = (what: Parameters<typeof agent.fork>[0]) => Scope.provide(agent.fork(what), server)
    const prompt = Effect.suspend(() =>
      Effect.map(fork({ prompt: "Go.", conversationId }), ({ runId }) => runs.push(runId))
    )
    const someRun = Effect.suspend(() => pick([...Array<string>(4).fill(runs.at(-1)!), ...runs.slice(-2)]))
    const resume = Effect.flatMap(someRun, (runId) => fork({ runId }))
    const shutDown = Effect.gen(function* () {
      yield* Scope.close(server, Exit.void)
      server = yield* Scope.make()
    })
    const decide = Effect.gen(function* () {
      for (const approval of yield* store.approvals.ofRun(yield* someRun)) {
        const answer = yield* pick(["approve", "approve", "approve", "change", "deny", "wait"])
        if (answer === "wait") continue
        const changed = answer === "change" && { arguments: { ticket: -++tickets } }
        const ticket = (changed || approval).arguments.ticket
        // The run may go on before `decide` returns, so the ticket counts from now unless the decision is refused.
        const isNew = answer !== "deny" && !approved.has(ticket)
        if (isNew) approved.add(ticket)
        yield* agent
          .decide(approval.id, answer === "deny" ? { approve: false } : { approve: true, ...changed })
          .pipe(Effect.catchTag("Conflict", () => Effect.sync(() => isNew && approved.delete(ticket))))
      }
    })
    const acts = [
      prompt,
      resume,
      resume,
      resume,
      decide,
      decide,
      decide,
      shutDown,
      Effect.flatMap(someRun, Runs.cancel),
      dawdle
    ]

    yield* prompt
    for (let turn = 0; turn < 60; turn++) {
      yield* dawdle
      yield* Effect.catchIf(
        Effect.asVoid(
          yield* pick<Effect.Effect<unknown, { _tag: string }, Effect.Services<(typeof acts)[number]>>>(acts)
        ),
        ({ _tag }) => _tag === "Conflict",
        () => Effect.void
      )
    }
    yield* shutDown
    yield* Effect.scoped(Effect.ignore(agent.withConversation(conversationId).handle("Last.")))

    for (const runId of runs) {
      const { status, error } = yield* Runs.get(runId)
      reached.add(status)
      if (error?.code === "internal") faults.push("the loop broke")
      if ((yield* store.approvals.ofRun(runId)).some(({ status }) => status === "pending"))
        faults.push("an ended run has an approval pending")
      const ids = (yield* store.runs.events(runId, 0)).map(({ id }) => id)
      if (ids.some((id, at) => at > 0 && id <= ids[at - 1]!)) faults.push("event ids do not rise")
    }
  }).pipe(
    Effect.provide([
      Layer.provide(specs.layer, Transactor.layerNone),
      AgentStore.layerMemory,
      model.layer,
      layerPrincipal("ada"),
      Logger.layer([])
    ])
  )
  return [...new Set(faults)]
})

it.effect("whatever model and user do, each history is valid, and no write runs twice or unapproved", () =>
  Effect.gen(function* () {
    const reached = new Set<string>()
    for (let seed = 1; seed <= 80; seed++) {
      expect({ seed, faults: yield* Random.withSeed(play(reached), seed) }).toEqual({ seed, faults: [] })
    }
    // The plays must get to the places that matter, or they prove nothing.
    expect([...reached].sort()).toEqual([
      "cancelled",
      "completed",
      "failed",
      "gated write",
      "told _note",
      "told cancelled",
      "told denied",
      "told invalid_arguments",
      "told outcome_unknown",
      "told unknown_tool",
      "truncated",
      "write"
    ])
  })
)
