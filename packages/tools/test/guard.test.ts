import * as Fs from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { describe, expect, it, onTestFinished } from "@effect/vitest"
import { Effect, Layer, Schema } from "effect"
import { TestClock } from "effect/testing"
import { ApprovalRequired, FieldMarking, Permission, SelectorSpec, ServiceSpec, Transactor } from "effect-spec-agents"
import { Agent, AgentStore } from "effect-spec-agents/agent"
import { layerPrincipal, toolCallingModel } from "effect-spec-agents/testing"
import { Guard, SpecToolset, Tool, ToolGuardError, Toolset } from "effect-spec-agents/tools"
import { callTool, toolsOf } from "./calling.ts"

class Refund extends ServiceSpec<Refund>()("refund", {
  description: "Refund an amount.",
  reads: { amount: Schema.Int, pin: Schema.optionalKey(FieldMarking.secret(Schema.String)) },
  presenter: Schema.Struct({ paid: Schema.Int })
})
  .permissions(Permission.SignedIn)
  .service(({ args }) => Effect.succeed({ paid: args.amount })) {}

const App = Layer.mergeAll(
  Layer.provide(Refund.layer, Transactor.layerNone),
  AgentStore.layerMemory,
  Guard.layerMemory,
  layerPrincipal("ada")
)
const refunding = (args: unknown) => toolCallingModel({ name: "refund", arguments: args }).layer
const refunds = SpecToolset.make({ refund: Refund })

const Open = Tool.make("open", {
  description: "Takes anything.",
  parameters: Schema.Record(Schema.String, Schema.Json),
  handler: () => Effect.void
})

const codeOf = <R>(...call: Parameters<typeof callTool<R>>) =>
  Effect.match(callTool(...call), {
    onSuccess: () => "ok",
    onFailure: (error) => (error instanceof ToolGuardError ? error.code : error._tag)
  })

describe("validate", () => {
  const small = Guard.validate(({ amount }) => Number(amount) <= 100 || "At most 100.")
  const agent = Agent.make("a", { toolsets: [Guard.toolset(refunds, small)] })

  it.effect("judges the decoded arguments", () =>
    Effect.gen(function* () {
      const seen: Array<unknown> = []
      const paint = Tool.make("paint", {
        description: "Paint.",
        parameters: { colour: Schema.Literals(["red", "blue"]), coats: Schema.Array(Schema.Int) },
        handler: () => Effect.die("The guard refuses every call.")
      })
      const guarded = Guard.tool(
        paint,
        Guard.validate((args) => seen.push(args) === 0)
      )
      expect(yield* codeOf(guarded, '{"colour":"RED","coats":"[1]"}')).toBe("invalid_arguments")
      expect(seen).toEqual([{ colour: "red", coats: [1] }])
    })
  )

  it.effect("refuses before anyone is asked to approve, and the run goes on", () =>
    Effect.gen(function* () {
      const run = yield* agent.handle("Go.")
      expect(run).toMatchObject({ status: "completed", approvals: [], text: expect.stringContaining("At most 100.") })
    }).pipe(Effect.provide([App, refunding({ amount: "500" })]))
  )

  it.effect("judges an approver's changes", () =>
    Effect.gen(function* () {
      const { runId, approvals } = yield* agent.handle("Go.")
      yield* agent.decide(approvals[0]!.id, { approve: true, arguments: { amount: 500 } })
      expect((yield* agent.resume(runId)).text).toContain("At most 100.")
    }).pipe(Effect.provide([App, refunding({ amount: 5 })]))
  )

  it.effect("guards a whole agent, and sees what the server binds", () =>
    Effect.gen(function* () {
      const bound = SpecToolset.make(
        { refund: Refund },
        { toolServerArguments: () => ({ refund: { bound: { amount: 500 } } }) }
      )
      const run = yield* Agent.make("a", { toolsets: [bound], capabilities: [Guard.capability(small)] }).handle("Go.")
      expect(run.text).toContain("At most 100.")
    }).pipe(Effect.provide([App, refunding({})]))
  )

  it.effect("refuses before a selector runs", () =>
    Effect.gen(function* () {
      class Quote extends SelectorSpec<Quote>()("quote", {
        kind: "one",
        description: "Quote an amount.",
        reads: { amount: Schema.Int },
        presenter: Schema.Struct({ fee: Schema.Int })
      })
        .selector(() => Effect.as(Effect.die("The selector ran."), { fee: 1 }))
        .permissions(Permission.SignedIn) {}
      const call = Effect.flatMap(toolsOf(Guard.toolset(SpecToolset.make({ quote: Quote }), small)), ([tool]) =>
        codeOf(tool!, { amount: 500 })
      )
      expect(yield* Effect.provide(call, Layer.provide(Quote.layer, Transactor.layerNone))).toBe("invalid_arguments")
    })
  )

  it.effect("quotes no secret", () =>
    Effect.gen(function* () {
      const [tool] = yield* toolsOf(
        Guard.toolset(
          refunds,
          Guard.validate(({ pin }) => `Not ${pin}.`)
        )
      )
      const error = yield* Effect.flip(callTool(tool!, { amount: 1, pin: "47114711" }))
      expect([error instanceof ToolGuardError, error.message]).toEqual([true, "Not [secret]."])
    }).pipe(Effect.provide(App))
  )
})

describe("rateLimit", () => {
  const once = Guard.rateLimit({ limit: 1, window: "1 minute" })

  it.effect("counts by tenant and id, until the window is over", () =>
    Effect.gen(function* () {
      const tool = Guard.tool(Open, once)
      const users = [{ id: "a" }, { id: "b" }, { id: "a", tenantId: "t" }, { id: "a" }]
      const codes = Effect.forEach(users, (user) => codeOf(tool, {}, { deps: { user } }))
      expect(yield* codes).toEqual(["ok", "ok", "ok", "rate_limited"])
      yield* TestClock.adjust("20 seconds")
      expect((yield* Effect.flip(callTool(tool, {}, { deps: { user: { id: "a" } } }))).message).toContain("in 40s")
      yield* TestClock.adjust("40 seconds")
      expect(yield* codes).toEqual(["ok", "ok", "ok", "rate_limited"])
    }).pipe(Effect.provide(App))
  )

  it.effect("holds for calls made at once, and across the tools of a bucket", () =>
    Effect.gen(function* () {
      const slow = { gate: () => Effect.as(Effect.yieldNow, true), beforeCommit: () => Effect.void }
      const tools = Toolset.make(
        "t",
        Array.from({ length: 20 }, (_, at) => ({ ...Open, name: `t${at}` }))
      )
      const all = yield* toolsOf(Guard.toolset(tools, Guard.rateLimit({ limit: 3, window: "1 hour", bucket: "b" })))
      const codes = yield* Effect.forEach(all, (tool) => codeOf(tool, {}, { host: slow }), { concurrency: "unbounded" })
      expect(codes.filter((code) => code === "ok")).toHaveLength(3)
    }).pipe(Effect.provide(App))
  )

  it.effect.each([
    { level: "toolset", agent: Agent.make("a", { toolsets: [Guard.toolset(refunds, once)] }) },
    { level: "agent", agent: Agent.make("a", { toolsets: [refunds], capabilities: [Guard.capability(once)] }) }
  ])("counts an approved call once, and asks nobody about one past the limit: $level", ({ agent }) =>
    Effect.gen(function* () {
      const { runId, approvals } = yield* agent.handle("Go.")
      yield* agent.decide(approvals[0]!.id, { approve: true })
      expect((yield* agent.resume(runId)).text).toContain('"paid":5')
      expect(yield* agent.handle("Go.")).toMatchObject({ approvals: [], text: expect.stringContaining("rate_limited") })
    }).pipe(Effect.provide([App, refunding({ amount: 5 })]))
  )

  it.effect("counts once a call that pauses midway", () =>
    Effect.gen(function* () {
      let attempts = 0
      const pausing = Tool.make("pausing", {
        description: "Pauses the first time.",
        handler: () => (attempts++ === 0 ? Effect.fail(new ApprovalRequired()) : Effect.void)
      })
      const call = codeOf(Guard.tool(pausing, once))
      expect([yield* call, yield* call]).toEqual(["ApprovalRequired", "ok"])
    }).pipe(Effect.provide(App))
  )

  it.effect("does not count a call that a later guard refuses", () =>
    Effect.gen(function* () {
      const tool = Guard.tool(
        Open,
        once,
        Guard.validate(({ fine }) => fine === true)
      )
      expect([yield* codeOf(tool, {}), yield* codeOf(tool, { fine: true })]).toEqual(["invalid_arguments", "ok"])
    }).pipe(Effect.provide(App))
  )
})

describe("sandbox", () => {
  const verdicts = (options: Guard.SandboxOptions, calls: ReadonlyArray<object>) =>
    Effect.forEach(calls, (args) => codeOf(Guard.tool(Open, Guard.sandbox(options)), args))

  it.effect("matches whole values, at any depth and under any letter case", () =>
    Effect.gen(function* () {
      const options = { allow: { ref: /^main|v\d$/gm }, deny: { sql: /drop/gi } }
      expect(yield* verdicts(options, [{ ref: "main" }, { ref: ["v1", "v2"], other: "drop" }])).toEqual(["ok", "ok"])
      const bad = [{ ref: "main\nx" }, { ref: "xv1" }, { items: [{ REF: 1 }] }, { sql: "DROP" }, { sql: "DROP" }]
      expect(yield* verdicts(options, bad)).toEqual(bad.map(() => "argument_not_allowed"))
    })
  )

  it.effect("follows links, and refuses a relative path unless told its base", () =>
    Effect.gen(function* () {
      const top = Fs.mkdtempSync(join(tmpdir(), "sandbox-"))
      onTestFinished(() => Fs.rmSync(top, { recursive: true }))
      const root = join(top, "root")
      Fs.mkdirSync(root)
      Fs.symlinkSync(top, join(root, "up"))
      const calls = [join(root, "new/file"), join(root, "up/file"), `${root}-2`, "file"].map((file) => ({ file }))
      const codes = yield* verdicts({ paths: { file: Guard.allowedPaths({ roots: [root] }) } }, calls)
      expect(codes).toEqual(["ok", ...Array(3).fill("path_not_allowed")])
    })
  )

  // The tool sends nothing: these are only read.
  it.effect("compares scheme, host and port", () =>
    Effect.gen(function* () {
      const hosts = { url: Guard.allowedHosts({ hosts: ["API.a.test", "*.b.test"] }) }
      const judge = (urls: ReadonlyArray<string>) =>
        verdicts(
          { hosts },
          urls.map((url) => ({ url }))
        )
      expect(yield* judge(["HTTPS://api.A.test:443/a b", "https://x.y.b.test"])).toEqual(["ok", "ok"])
      const bad = [
        ["http://api.a.test", "https://api.a.test:8443", "https://api.a.test.c.test", "https://xb.test", "api.a.test"],
        ["https://b.test", "https://api.a.test@c.test", "https://api.a.test\\@c.test", "https://c.test#.b.test"]
      ].flat()
      expect(yield* judge(bad)).toEqual(bad.map(() => "host_not_allowed"))
    })
  )

  it("refuses a rule that could guard nothing", () => {
    expect(() => Guard.toolset(refunds, Guard.sandbox({ deny: { amont: /0/ } }))).toThrow('"amont"')
    expect(() => Guard.allowedHosts({ hosts: ["a.test/path"] })).toThrow("not a host")
    expect(() => Guard.allowedPaths({ roots: [""] })).toThrow("empty")
  })
})
