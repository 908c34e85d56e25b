import { describe, expect, it } from "@effect/vitest"
import { Deferred, Effect, Stream } from "effect"
import { Agent, AgentStore, Runs } from "effect-spec-agents/agent"
import { AgentDeps } from "effect-spec-agents/tools"
import {
  allResults,
  call,
  calls,
  cancel,
  Clerk,
  codes,
  during,
  failureTag,
  note,
  scenario,
  shopping,
  told,
  tool,
  write,
  writes
} from "./shop.ts"

const look = calls(call("get_order", { id: "o1" }, "c1"))

describe("endings", () => {
  const turns = [
    { ...look, reasoning: "Hm.", text: "Looking.", usage: { inputTokens: 10, outputTokens: 1 } },
    { text: ["It is ", "open."], usage: { inputTokens: 20, outputTokens: 2 } }
  ]

  it.effect(
    "handle gives the last step's text and the usage of all steps",
    scenario(turns, function* () {
      const run = yield* Clerk.handle("Is it open?")
      expect(run).toEqual({
        runId: expect.any(String),
        conversationId: expect.any(String),
        status: "completed",
        text: "It is open.",
        approvals: [],
        usage: { inputTokens: 30, cacheReadTokens: 0, cacheWriteTokens: 0, outputTokens: 3 },
        steps: [
          expect.objectContaining({ calls: [expect.any(Object)] }),
          expect.objectContaining({ text: "It is open." })
        ]
      })
      expect(yield* Runs.get(run.runId)).toEqual(run)
    })
  )

  it.effect(
    "stream tells the same run in order, and the store replays it from any event",
    scenario(turns, function* () {
      const events = yield* Stream.runCollect(Clerk.stream("Is it open?"))
      expect(events).toMatchObject([
        { id: 1, type: "run_started", resumed: false },
        { id: 2, type: "reasoning_delta", step: 1, delta: "Hm." },
        { id: 3, type: "text_delta", step: 1, delta: "Looking." },
        { id: 4, type: "model_span", step: 1, finishReason: "tool-calls" },
        { id: 5, type: "tool_call", callId: "c1", tool: "get_order", arguments: { id: "o1" } },
        { id: 6, type: "tool_result", callId: "c1", result: { status: "open" }, isFailure: false },
        { id: 7, type: "tool_span", callId: "c1" },
        { id: 8, type: "text_delta", step: 2, delta: "It is " },
        { id: 9, type: "text_delta", step: 2, delta: "open." },
        { id: 10, type: "model_span", step: 2, finishReason: "stop" },
        { id: 11, type: "run_finished", run: { status: "completed", text: "It is open." } }
      ])
      const { runId } = events.find((event) => event.type === "run_started")!
      expect(yield* Stream.runCollect(Runs.events(runId))).toEqual(events)
      expect(yield* Stream.runCollect(Runs.events(runId, 6))).toEqual(events.slice(6))
    })
  )

  it.effect(
    "a reply that the token limit cut off is truncated, and none of its calls runs",
    scenario([{ text: "I will", calls: [note("a")], finish: "length" }], function* (model) {
      const run = yield* Clerk.handle("Note.")
      expect(run).toMatchObject({ status: "truncated", text: "I will" })
      expect(yield* Clerk.resume(run.runId)).toEqual(run)
      expect([yield* writes, model.requests.length]).toEqual([[], 1])
    })
  )

  it.effect(
    "a filtered reply fails the run, and none of its calls runs",
    scenario([{ calls: [note("a")], finish: "content-filter" }], function* () {
      expect(yield* Effect.flip(Clerk.handle("Note."))).toMatchObject({ _tag: "RunFailed", code: "content_filtered" })
      expect(yield* writes).toEqual([])
    })
  )

  it.effect(
    "what a reply holds counts, whichever natural ending it states",
    scenario(
      [
        { calls: [note("a")], finish: "stop" },
        { text: "Done.", finish: "tool-calls" }
      ],
      function* () {
        expect(yield* Clerk.handle("Note.")).toMatchObject({ status: "completed", text: "Done." })
        expect(yield* writes).toEqual(["note a"])
      }
    )
  )

  it.effect(
    "a failed run's stream ends with run_finished, and keeps the cause to itself",
    scenario(
      () => Effect.die("password"),
      function* () {
        const events = yield* Stream.runCollect(Clerk.stream("Hello."))
        expect(events.at(-1)).toMatchObject({
          type: "run_finished",
          run: { status: "failed", error: { code: "internal" } }
        })
        expect(JSON.stringify(events)).not.toContain("password")
      }
    )
  )

  it.effect(
    "ten rounds run before step_limit, and resuming gives ten more",
    scenario(
      (_, at) => (at < 20 ? calls(note(`${at}`)) : "Done."),
      function* () {
        const run = yield* Clerk.handle("Write.")
        expect([run.status, (yield* writes).length]).toEqual(["step_limit", 10])
        expect((yield* Clerk.resume(run.runId)).status).toBe("completed")
        expect(yield* writes).toEqual(Array.from({ length: 20 }, (_, at) => `note ${at}`))
      }
    )
  )

  it.effect(
    "a blank prompt is refused before anything is stored",
    scenario([], function* () {
      expect(yield* failureTag(Clerk.handle(" \n"))).toBe("ServiceValidationError")
      expect(yield* (yield* (yield* AgentStore).conversations.list).count).toBe(0)
    })
  )
})

describe("a round", () => {
  const timed = (name: string, millis: number, readOnly: boolean) =>
    tool(
      name,
      () =>
        write(`+${name}`).pipe(
          Effect.andThen(Effect.sleep(millis)),
          Effect.andThen(write(`-${name}`)),
          Effect.as(name)
        ),
      { readOnly }
    )

  it.effect(
    "reads run together, and writes alone in the order asked",
    scenario([calls(...["r1", "r2", "w1", "w2", "r3"].map((name) => call(name))), "Done."], function* (model) {
      const tools = [
        timed("r1", 20, true),
        timed("r2", 10, true),
        timed("w1", 20, false),
        timed("w2", 10, false),
        timed("r3", 1, true)
      ]
      yield* during(100, Agent.make("a", { tools }).handle("Go."))
      expect((yield* writes).join(" ")).toBe("+r1 +r2 -r2 -r1 +w1 -w1 +w2 -w2 +r3 -r3")
      expect(told(model)).toEqual(["r1", "r2", "w1", "w2", "r3"])
    })
  )

  it.effect(
    "each result is stored as it arrives",
    scenario([calls(call("slow"), call("list_orders", {}, "quick")), "Done."], function* () {
      const release = yield* Deferred.make<void>()
      const tools = [tool("slow", () => Deferred.await(release), { readOnly: true })]
      const { runId, events } = yield* Agent.make("a", { tools, capabilities: [shopping] }).fork({ prompt: "Go." })
      yield* Stream.runDrain(Stream.takeUntil(events, ({ type }) => type === "tool_result"))
      expect(yield* (yield* AgentStore).runs.hasResult(runId, "quick")).toBe(true)
    })
  )

  it.effect(
    "a call with a stored result does not run again when the round resumes",
    scenario([calls(note("a"), cancel("o1")), "Done."], function* (model) {
      const { runId, approvals } = yield* Clerk.handle("Go.")
      yield* Clerk.decide(approvals[0]!.id, { approve: true })
      yield* Clerk.resume(runId)
      expect([yield* writes, codes(model)]).toEqual([
        ["note a", "cancel o1 as ada"],
        ["ok", "ok"]
      ])
    })
  )

  it.effect(
    "a tool's progress reaches the app and becomes an event of its call",
    scenario([calls(call("work", {}, "c1")), "Done."], function* () {
      const heard: Array<unknown> = []
      const report = { message: "Half", progress: 1, total: 2 }
      const agent = Agent.make("a", { tools: [tool("work", () => AgentDeps.use(({ progress }) => progress(report)))] })
      const deps = AgentDeps.layer({
        user: { id: "ada" },
        progress: (report) => Effect.sync(() => void heard.push(report))
      })
      const events = yield* Effect.provide(Stream.runCollect(agent.stream("Go.")), deps)
      expect(events.slice(2, 5)).toMatchObject([
        { type: "tool_call" },
        { type: "progress", callId: "c1", report },
        { type: "tool_result" }
      ])
      expect(heard).toEqual([report])
    })
  )
})

describe("repeats", () => {
  const nudged = (results: ReadonlyArray<unknown>) => results.map((result) => "_note" in (result as object))

  it.effect(
    "the third identical call earns a nudge, and the fifth ends the run",
    scenario(
      () => look,
      function* (model) {
        expect(yield* Effect.flip(Clerk.handle("Look."))).toMatchObject({ code: "repeated_call" })
        expect(nudged(allResults(model))).toEqual([false, false, true, true])
      }
    )
  )

  it.effect(
    "another call between starts the count again",
    scenario([look, look, calls(note("a")), look, look, "Done."], function* (model) {
      yield* Clerk.handle("Look.")
      expect(nudged(allResults(model))).toEqual(Array(5).fill(false))
    })
  )

  it.effect(
    "polling is no repeat while the result changes",
    scenario(
      (_, at) => (at < 6 ? calls(call("poll")) : "Done."),
      function* (model) {
        let polls = 0
        yield* Agent.make("a", { tools: [tool("poll", () => Effect.succeed({ polls: ++polls }))] }).handle("Wait.")
        expect(nudged(allResults(model))).toEqual(Array(6).fill(false))
      }
    )
  )
})
