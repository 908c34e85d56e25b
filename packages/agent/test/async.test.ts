import { expect, it } from "@effect/vitest"
import { Effect, Layer, Schema } from "effect"
import { dispatch, Permission, SelectorSpec, ServiceSpec, SpecRegistry, Transactor } from "effect-spec-agents"
import { Agent, Blobs, PrincipalResolver, SpecCapability } from "effect-spec-agents/agent"
import { PromptGuard } from "effect-spec-agents/middleware"
import { AgentDeps, Guard, Tool, ToolError, ToolGuardError, Toolset } from "effect-spec-agents/tools"
import { z } from "zod"
import { call, calls, cancel, Clerk, people, scenario, shopping, tool, writes } from "./shop.ts"

const later = <A>(value: A) => new Promise<A>((resolve) => setTimeout(resolve, 1, value))
const down = () => Promise.reject(new Error("The database is down."))
const description = "Under test."
const told = (requests) => requests.at(-1).results.map(({ result }) => result)

it.effect(
  "an async tool with zod schemas is given its run, and the model sees only what success names",
  scenario(
    [calls(call("add", { n: "2" }), call("add", { n: -1 }), call("add", { n: 7 })), "Done."],
    function* ({ requests }) {
      const Add = Tool.make("add", {
        description,
        readOnly: true,
        parameters: z.object({ n: z.int().min(0), more: z.int().default(1) }),
        success: z.looseObject({ sum: z.int(), by: z.string() }),
        handler: async ({ n, more }, { deps }) => {
          if (n === 7) throw new ToolError({ message: "Not seven." })
          return later({ sum: n + more, by: deps.user.id, key: "private" })
        }
      })
      yield* Agent.make("a", { tools: [Add] }).handle("Add.")
      expect(told(requests)).toEqual([
        { sum: 3, by: "ada" },
        {
          error: expect.objectContaining({
            code: "invalid_arguments",
            issues: [expect.objectContaining({ path: ["n"] })]
          })
        },
        { error: { code: "tool_error", message: "Not seven." } }
      ])
    }
  )
)

it.effect(
  "a call with transforms and a computed default waits for approval, and then runs once as it was shown",
  scenario([calls(call("send", { euros: 2 })), "Sent."], function* () {
    const seen: Array<unknown> = []
    const Send = Tool.make("send", {
      description,
      destructive: true,
      parameters: z.object({
        euros: z.number().transform((euros) => euros * 100),
        key: z.uuid().default(() => crypto.randomUUID())
      }),
      handler: async (args) => seen.push(args)
    })
    const agent = Agent.make("a", { tools: [Send] })
    const {
      runId,
      approvals: [approval]
    } = yield* agent.handle("Send.")
    expect(approval!.arguments).toEqual({ euros: 2, key: expect.any(String) })
    const tooMuch = yield* Effect.flip(agent.decide(approval!.id, { approve: true, arguments: { euros: 2, key: "x" } }))
    expect(tooMuch).toMatchObject({ issues: [{ path: ["arguments", "key"] }] })
    yield* agent.decide(approval!.id, { approve: true })
    expect((yield* agent.resume(runId)).status).toBe("completed")
    expect(seen).toEqual([{ euros: 200, key: approval!.arguments.key }])
  })
)

for (const [outputSchema, wrong, right, output] of [
  [
    z.object({ at: z.date(), n: z.int().max(5).transform(String) }),
    { at: "2030-01-31", n: 6 },
    { at: "2030-01-31", n: 5 },
    { at: new Date("2030-01-31"), n: "5" }
  ],
  [z.array(z.string().trim()).refine(async ({ length }) => length > 0), { value: [] }, { value: [" a "] }, ["a"]]
] as const) {
  it.effect(
    `an answer goes back to the model until it fits a zod ${outputSchema.type}`,
    scenario([calls(call("final_answer", wrong)), calls(call("final_answer", right))], function* ({ requests }) {
      expect((yield* Agent.make("a", { outputSchema }).handle("Answer.")).output).toEqual(output)
      expect(requests).toHaveLength(2)
    })
  )
}

it.effect(
  "prompts, instructions, prepared tools and the approval handler may be async",
  scenario([calls(cancel("o1")), "Done."], function* ({ requests }) {
    const extra = Toolset.make("extra", [tool("on", async () => 1), tool("off", async () => 1)])
    const agent = Agent.make("a", {
      systemPrompt: ({ deps }) => later(`You serve ${deps.user.id}.`),
      capabilities: [shopping, { instructions: () => later("Be kind."), judgePrompt: () => later(undefined) }],
      toolsets: [Toolset.prepared(({ name }) => later(name === "on"), extra)],
      approvalHandler: () => later({ approve: true } as const)
    })
    expect((yield* agent.handle("Cancel.")).status).toBe("completed")
    expect(yield* writes).toEqual(["cancel o1 as ada"])
    expect(requests[0]!.instructions).toMatch(/^You serve ada\.[^]*Be kind\./)
    expect(requests[0]!.tools.map(({ name }) => name).filter((name) => name.startsWith("o"))).toEqual(["on"])
  })
)

for (const [what, settings, code] of [
  ["judge refuses", { capabilities: [{ judgePrompt: () => later("No.") }] }, "prompt_refused"],
  ["prompt check refuses", { capabilities: [PromptGuard.make({ check: () => later(false) })] }, "prompt_refused"],
  ["judge rejects", { capabilities: [{ judgePrompt: down }] }, "internal"],
  ["approval handler rejects", { capabilities: [shopping], approvalHandler: down }, "internal"]
] as const) {
  it.effect(
    `nothing is written when an async ${what}`,
    scenario([calls(cancel("o1")), "Done."], function* () {
      const ended = yield* Agent.make("a", settings).handle("Cancel.").pipe(Effect.catch(Effect.succeed))
      expect(JSON.stringify([ended.code, ended.status])).toContain(code)
      expect(yield* writes).toEqual([])
    })
  )
}

it.effect(
  "an async guard refuses by its verdict or by throwing, and one that rejects lets nothing through",
  scenario([calls(call("a"), call("b"), call("c"), call("d")), "Done."], function* ({ requests }) {
    const ran: Array<string> = []
    const behind = (name: string, guard: Guard.Guard) =>
      Guard.tool(
        tool(name, async () => ran.push(name), { readOnly: true }),
        guard
      )
    const tools = [
      behind(
        "a",
        Guard.validate(() => later("Too much."))
      ),
      behind("b", { check: () => Promise.reject(new ToolGuardError({ message: "Closed." })) }),
      behind("c", { check: down }),
      behind("d", { check: () => later(undefined), charge: () => later(undefined) })
    ]
    yield* Agent.make("a", { tools }).handle("Go.")
    expect(told(requests).map((result) => result.error?.code)).toEqual([
      "invalid_arguments",
      "tool_error",
      "internal",
      undefined
    ])
    expect(ran).toEqual(["d"])
  })
)

const Who = Schema.Struct({
  owner: Schema.String,
  shop: Schema.String,
  run: Schema.optional(Schema.Record(Schema.String, Schema.String))
})

class Inner extends SelectorSpec<Inner>()("inner", {
  kind: "one",
  description,
  reads: { owner: Schema.String, shop: Schema.String },
  serverArguments: { bound: { owner: ({ principal }) => later(principal.id) } },
  presenter: Who
})
  .selector(async (args, { call }) => ({ ...args, run: call.run }))
  .permissions(Permission.SignedIn) {}

class Outer extends ServiceSpec<Outer>()("outer", { description, destructive: false, atomic: false, presenter: Who })
  .permissions(Permission.SignedIn)
  .service(() => Inner.dispatch({ shop: "nested" })) {}

const both = SpecRegistry.make(Inner, Outer)
const BothLive = Layer.provideMerge(Outer.layer, Inner.layer).pipe(Layer.provide(Transactor.layerNone))

it.effect(
  "a spec learns its conversation and run, in a nested call too, and a toolset's options may be async",
  scenario([calls(call("inner", { owner: "bob", shop: "theirs" }), call("outer")), "Done."], function* ({ requests }) {
    const capability = SpecCapability.make(both, {
      isToolListed: () => later(true),
      toolServerArguments: () => later({ inner: { bound: { shop: "ours" } } }),
      renderOutput: (output) => later([output])
    })
    const { runId, conversationId } = yield* Agent.make("a", { capabilities: [capability] })
      .handle("Go.")
      .pipe(Effect.provide(BothLive))
    const run = { runId, conversationId, agent: "a" }
    expect(told(requests)).toEqual([[{ owner: "ada", shop: "ours", run }], [{ owner: "ada", shop: "nested", run }]])
    expect(yield* Effect.provide(dispatch(Inner, { shop: "a" }), BothLive)).toEqual({ owner: "ada", shop: "a" })
  })
)

it.effect(
  "signals and progress reach async handlers, and one that rejects fails no run",
  scenario(["Hi."], function* () {
    const heard: Array<string> = []
    yield* Effect.scoped(
      Effect.gen(function* () {
        yield* Clerk.on("completed", down)
        yield* Clerk.on("completed", async ({ run }) => heard.push(await later(run.text)))
        yield* Clerk.handle("Hi.")
      })
    )
    const deps = AgentDeps.layer({
      user: people.ada,
      progress: async ({ message }) => void heard.push(await later(message!))
    })
    yield* Effect.provide(
      AgentDeps.use(({ progress }) => progress({ message: "Half" })),
      deps
    )
    expect(heard).toEqual(["Hi.", "Half"])
  })
)

it.effect("an async resolver or blob store that rejects is an outage, and no defect", () =>
  Effect.gen(function* () {
    const resolve = (lookUp) =>
      Effect.provide(
        PrincipalResolver.use(({ resolve }) => resolve(people.ada)),
        PrincipalResolver.layer(lookUp)
      )
    expect(yield* resolve(() => later({ principal: people.ada }))).toEqual({ principal: people.ada })
    expect((yield* Effect.flip(resolve(down)))._tag).toBe("ResolveError")
    const blobs = Blobs.make({ put: down, get: () => later(new Uint8Array([1])), remove: down })
    expect(yield* blobs.get("a")).toEqual(new Uint8Array([1]))
    expect((yield* Effect.flip(blobs.put("a", new Uint8Array())))._tag).toBe("StoreError")
  })
)
