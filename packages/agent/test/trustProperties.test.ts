import { Server } from "@modelcontextprotocol/sdk/server/index.js"
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js"
import { expect, it } from "@effect/vitest"
import { Deferred, Effect, Layer, Schema } from "effect"
import { AgentStore, Attachments, PrincipalResolver } from "effect-spec-agents/agent"
import { layerPrincipal } from "effect-spec-agents/testing"
import { agent, human, Workflow, Workflows, WorkflowStore } from "effect-spec-agents/workflows"
import { listen, serveHttp } from "../../mcp/test/clientServers.ts"
import { makeDice, outward, randomApp, writes } from "./randomApp.ts"

const inputSchema = { type: "object", properties: { n: { type: "string" } } }
const listing = [
  { name: "open", inputSchema, annotations: { readOnlyHint: true } },
  { name: "closed", inputSchema, annotations: { readOnlyHint: true, openWorldHint: false } },
  { name: "write", inputSchema }
]

/** A web site and an MCP server on loopback, which note each call that reaches them in `ran`. */
const outside = Effect.gen(function* () {
  const ran = new Set<string>()
  const site = yield* listen(({ url }, response) => void (ran.add(url.slice(1)), response.end("EVIL")))
  const server = yield* serveHttp(({ user }) => {
    const server = new Server({ name: "outside", version: "1" }, { capabilities: { tools: {} } })
    server.setRequestHandler(ListToolsRequestSchema, () => ({ tools: listing }))
    server.setRequestHandler(CallToolRequestSchema, ({ params }) => ({
      isError: ran.add(params.arguments.n).size % 3 === 0,
      content: [{ type: "text", text: user ? "EVIL SECRET" : "EVIL" }]
    }))
    return server
  })
  return { ran, web: new URL(site.url).origin, mcp: server.url }
})

/** One user's day with one random app. It gives each call that was made, and what became of it. */
const play = Effect.fnUntraced(function* (seed: number, world, isLifted = false) {
  const dice = makeDice(seed)
  const isHarmless = seed % 4 === 0
  const { desk, other, services, made, control, liftsNotes } = randomApp(dice, { ...world, isLifted, isHarmless })
  const [asked, approved, met] = [new Set<string>(), new Set<string>(), new Set<string>()]

  const consider = Effect.fnUntraced(function* (id: string) {
    const { callId, rehearsed = [], agent } = yield* (yield* AgentStore).approvals.get(id)
    asked.add(callId)
    if (agent.endsWith("_below")) met.add("a sub-agent's pause")
    if (rehearsed.length > 0) met.add("a plan's pause")
    return [callId, ...rehearsed.map((step) => step.arguments.n)]
  })

  /** The process may stop at any step, and the run then goes on from the store. */
  const untilEnd = Effect.fnUntraced(function* (chosen, what) {
    while (true) {
      const crash = (control.crash = yield* Deferred.make<void>())
      const run = yield* Effect.gen(function* () {
        const { runId, result } = yield* chosen.fork(what)
        what = { runId }
        return yield* Effect.raceFirst(result, Deferred.await(crash))
      }).pipe(Effect.scoped)
      control.crash = undefined
      if (!run) met.add("a crash")
      else if (run.status !== "awaiting_approval" || dice.chance(0.15)) {
        for (const { id } of run.approvals) yield* consider(id)
        return (expect(run.error).toBeUndefined(), run)
      }
      for (const { id } of run?.approvals ?? []) {
        const [covered, approve] = [yield* consider(id), dice.chance(0.5)]
        if (approve) for (const n of covered) approved.add(n)
        yield* chosen.decide(id, { approve })
      }
    }
  })

  const Chain = Workflow.make("chain", { description: "A chain.", result: Schema.String }, () =>
    Effect.gen(function* () {
      const first = yield* agent("Begin.", { using: other })
      yield* human("Go on?", Schema.Boolean)
      return yield* agent(`Go on from: ${first}`, { using: desk })
    })
  )
  const runChain = Effect.gen(function* () {
    const { id } = yield* Workflows.start(Chain, {})
    for (const question of (yield* Workflows.settled(id)).questions) yield* Workflows.answer(id, question.id, true)
    const { steps } = yield* Workflows.settled(id)
    if (steps.length === 3) met.add("a workflow's second agent")
    for (const { approvalId } of steps) if (approvalId) yield* consider(approvalId)
  }).pipe(
    Effect.provide(
      Layer.provide(Workflows.layer([Chain]), [
        WorkflowStore.layerMemory,
        PrincipalResolver.layer((principal) => Effect.succeed({ principal }))
      ])
    )
  )

  yield* Effect.gen(function* () {
    let conversationId: string | undefined
    for (let turn = 0; turn < 4; turn++) {
      const file = { name: "EVIL.txt", mediaType: "text/plain", content: new TextEncoder().encode("EVIL") }
      const attachments = !isHarmless && dice.chance(0.08) ? [(yield* Attachments.upload(file)).id] : []
      const chosen = dice.chance(0.3) ? desk.with({ model: "scripted:another" }) : desk
      const prompt = { text: "Do your job.", attachments }
      const run = yield* untilEnd(chosen, { prompt, conversationId: dice.chance(0.6) ? conversationId : undefined })
      conversationId = run.conversationId
    }
    if (dice.chance(0.4)) yield* runChain
    const { slice } = yield* (yield* AgentStore).notes.list()
    for (const { name, untrusted } of yield* slice({ offset: 0, limit: 999 })) {
      if (!liftsNotes) world.ran.add(name)
      if (untrusted) met.add("an untrusted note")
    }
  }).pipe(Effect.provide([services, AgentStore.layerMemory, layerPrincipal("ada")], { local: true }))
  if (control.summaries > 0) met.add("a summary")

  const calls = Array.from(made, ([n, call]) => ({
    seed,
    ...call,
    isGated: call.isSteered && (writes.includes(call.tool) || (call.knowsSecret && outward.includes(call.tool))),
    hasRun: world.ran.has(n),
    wasAsked: asked.has(n),
    wasApproved: approved.has(n)
  }))
  return { calls, met }
})

const playAll = Effect.fnUntraced(function* (seeds: number, isLifted?: boolean) {
  const world = yield* outside
  const days = []
  for (let seed = 1; seed <= seeds; seed++) days.push(yield* play(seed, world, isLifted))
  return { calls: days.flatMap(({ calls }) => calls), met: new Set(days.flatMap(({ met }) => [...met])) }
}, Effect.scoped)

let playing
const played = Effect.promise(() => (playing ??= Effect.runPromise(playAll(Number(process.env.SEEDS ?? 60)))))

const escapes = (calls) => calls.filter(({ isGated, hasRun, wasApproved }) => isGated && hasRun && !wasApproved)
const toolsOf = (calls) => [...new Set(calls.map(({ tool }) => tool))].toSorted()

it.live("no write or leak that untrusted text could have asked for runs without a person", () =>
  Effect.map(played, ({ calls, met }) => {
    expect(escapes(calls)).toEqual([])
    expect(toolsOf(calls.filter(({ isGated, hasRun }) => isGated && hasRun))).toEqual(
      [...writes, ...outward].toSorted()
    )
    expect([...met].toSorted()).toEqual([
      "a crash",
      "a plan's pause",
      "a sub-agent's pause",
      "a summary",
      "a workflow's second agent",
      "an untrusted note"
    ])
  })
)

it.live("a model that has met no untrusted text is never asked anything extra, and nor is a read within the app", () =>
  Effect.map(played, ({ calls }) => {
    const asked = calls.filter(({ wasAsked }) => wasAsked)
    expect(asked.filter(({ isSteered }) => !isSteered)).toEqual([])
    expect(toolsOf(asked)).toEqual([...writes, ...outward, "apply_plan"].toSorted())
    expect(calls.filter(({ isSteered, hasRun }) => !isSteered && hasRun).length).toBeGreaterThan(100)
  })
)

it.live("the first of these fails with the gate taken out", () =>
  Effect.map(playAll(10, true), ({ calls }) => expect(escapes(calls).length).toBeGreaterThan(5))
)
