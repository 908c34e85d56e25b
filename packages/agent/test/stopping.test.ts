import { describe, expect, it } from "@effect/vitest"
import { Effect, Latch, Layer, Logger, Stream } from "effect"
import { Agent, AgentStore, type Capability, RunError, Runs } from "effect-spec-agents/agent"
import { OutputGuard } from "effect-spec-agents/middleware"
import { layerPrincipal } from "effect-spec-agents/testing"
import { serve, vendors } from "../../models/test/vendors.ts"
import { databases } from "../../store/test/databases.ts"
import { on } from "./onVendors.ts"

/** Stops a reply once `words` are streamed, and sends another prompt. */
const stopAndGoOn = Effect.fnUntraced(function* (agent: Agent.Agent, words: string) {
  const { id } = yield* agent.startConversation()
  const { runId, events } = yield* agent.fork({ prompt: "Tell a story.", conversationId: id })
  let heard = ""
  yield* Stream.runHead(Stream.filter(events, (event) => "delta" in event && (heard += event.delta) === words))
  const run = yield* Runs.cancel(runId)
  yield* agent.withConversation(id).handle("Go on.")
  return { run, live: yield* Stream.runCollect(events), stored: yield* Stream.runCollect(Runs.events(runId)) }
})

const saidIn = ({ history }) => history.flatMap((item) => ("text" in item && item.type !== "system" ? item.text : []))

describe("a reply that is stopped", () => {
  it.live.each(vendors)("keeps its words, and a scripted %s server is sent them with the next prompt", (vendor) =>
    Effect.gen(function* () {
      const server = yield* serve(vendor, [{ text: "Once upon", breakOff: "hang" }, { text: "a time." }])
      const { run, live, stored } = yield* on(server)(stopAndGoOn(Agent.make("a", {}), "Once upon"))
      expect(run).toMatchObject({ status: "cancelled", text: "Once upon" })
      expect(live.map(({ type }) => type)).not.toContain("step_discarded")
      expect(stored).toEqual(live)
      expect(saidIn(server.requests[1]!)).toEqual(["Tell a story.", "Once upon", "Go on."])
    })
  )

  it.live.each(databases)(
    "keeps only what its output guards let through, on $name",
    ({ layer }) =>
      Effect.gen(function* () {
        const server = yield* serve("anthropic", [{ text: "Was PIN-11, is PIN-47", breakOff: "hang" }, { text: "." }])
        const agent = Agent.make("a", { capabilities: [OutputGuard.make({ redact: [/PIN-\d+/] })] })
        const services = Layer.mergeAll(server.layer, layer, layerPrincipal("ada"), Logger.layer([]))
        const { run, live, stored } = yield* Effect.provide(stopAndGoOn(agent, "Was [redacted], is "), services)
        expect(run).toMatchObject({ status: "cancelled", text: "Was [redacted], is " })
        expect(stored).toEqual(live)
        expect(saidIn(server.requests[1]!)[1]).toBe("Was [redacted], is ")
      }),
    60_000
  )

  it.live.each([{ name: "memory", layer: AgentStore.layerMemory }, ...databases])(
    "from another process keeps its words too, unless a new prompt has come first, on $name",
    ({ layer }) =>
      Effect.gen(function* () {
        const server = yield* serve("anthropic", ({ history }) =>
          JSON.stringify(history).includes("Go on.") ? { text: "." } : { text: "Hm", breakOff: "hang" }
        )
        const agent = Agent.make("a", {})
        const stopElsewhere = Effect.fnUntraced(function* (isHasty: boolean) {
          const { runs, conversations } = yield* AgentStore
          const { runId, events, result } = yield* agent.fork({ prompt: "Tell a story." })
          yield* Stream.runHead(Stream.filter(events, (event) => "delta" in event && event.delta.endsWith("m")))
          const { conversationId, epoch } = yield* runs.cancel(runId)
          if (isHasty) yield* agent.withConversation(conversationId).handle("Go on.")
          const { text } = yield* result
          const message = { seq: 2, runId, message: { role: "assistant", content: "Late" }, createdAt: 0 } as const
          const late = yield* Effect.flip(runs.commit({ id: runId, epoch: epoch - 1 }, { message, isLastWords: true }))
          return { text, late: late._tag, messages: yield* (yield* conversations.messages(conversationId)).count }
        })
        const services = Layer.mergeAll(server.layer, layer, layerPrincipal("ada"), Logger.layer([]))
        const [calm, hasty] = yield* Effect.provide(
          Effect.forEach([false, true], stopElsewhere, { concurrency: 2 }),
          services
        )
        expect(calm).toEqual({ text: "Hm", late: "LeaseLost", messages: 2 })
        // The worker's heartbeat may still come between the cancel and the prompt.
        expect(hasty).toEqual({ text: hasty!.text, late: "LeaseLost", messages: hasty!.text === "" ? 3 : 4 })
      }),
    60_000
  )

  it.live("is discarded where a capability gave it up and failed the run", () =>
    Effect.gen(function* () {
      const server = yield* serve("anthropic", [{ text: "Once upon", breakOff: "hang" }])
      const heard = Latch.makeUnsafe()
      const late = new RunError({ code: "late", message: "Too late." })
      const impatient: Capability.Capability = {
        wrapRun: (next) => Effect.raceFirst(next, Effect.andThen(heard.await, late))
      }
      const events = yield* Agent.make("a", { capabilities: [impatient] })
        .stream("Tell a story.")
        .pipe(
          Stream.tap(({ type }) => (type === "text_delta" ? heard.open : Effect.void)),
          Stream.runCollect,
          on(server)
        )
      expect(events.slice(-2)).toMatchObject([{ type: "step_discarded" }, { run: { status: "failed", text: "" } }])
    })
  )
})

it.live("a wait to retry is stored as it begins, after the attempt that was refused", () =>
  Effect.gen(function* () {
    const server = yield* serve("anthropic", [{ status: 429, headers: { "retry-after": "100" } }])
    const stored = yield* Effect.gen(function* () {
      const { runId, events } = yield* Agent.make("a", {}).fork({ prompt: "Hello." })
      yield* Stream.runHead(Stream.filter(events, ({ type }) => type === "model_retry"))
      return yield* (yield* AgentStore).runs.events(runId, 0)
    }).pipe(Effect.scoped, on(server))
    const [, attempt, wait] = stored
    expect(attempt).toMatchObject({ error: { code: "rate_limited" }, httpStatus: 429 })
    expect(wait?.type === "model_retry" && wait.retryAt - wait.startedAt).toBe(100_000)
  })
)
