import { describe, expect, it } from "@effect/vitest"
import { Effect, Schema, Stream } from "effect"
import { FieldMarking } from "effect-spec-agents"
import { Agent, AgentStore, AgentTool, ListApprovals, Memory, Runs } from "effect-spec-agents/agent"
import { Tool } from "effect-spec-agents/tools"
import { interruptsOf } from "../../http/src/internal/agUi/interrupts.ts"
import { all } from "../../store/test/fixtures.ts"
import { call, calls, scenario, write, writes } from "./shop.ts"

const secret = FieldMarking.secret(Schema.String)
const hidden = "[secret]"

const Connect = Tool.make("connect", {
  description: "Connect.",
  destructive: true,
  parameters: {
    host: Schema.String,
    key: Schema.optionalKey(secret),
    code: Schema.optionalKey(FieldMarking.secret(Schema.Int)),
    jar: Schema.optionalKey(FieldMarking.secret(Schema.Struct({ a: Schema.String }))),
    logins: Schema.optionalKey(
      Schema.Array(Schema.Struct({ user: Schema.String, password: Schema.optionalKey(secret) }))
    ),
    pay: Schema.optionalKey(
      Schema.Union([
        Schema.Struct({ by: Schema.Literal("card"), pin: secret }),
        Schema.Struct({ by: Schema.Literal("cash") })
      ])
    )
  },
  handler: (args) => write(JSON.stringify(args))
})
const Admin = Agent.make("admin", { tools: [Connect] })

const connecting = (args: object) => [calls(call("connect", args)), "Done."]
const ranWith = Effect.map(writes, (all) => all.map((text) => JSON.parse(text)))
const login = (user: string, password = `SECRET-${user}`) => ({ user, password })
const unseen = (user: string) => login(user, hidden)

it.effect(
  "no view of a call that waits shows its secrets, and it runs with them",
  scenario(connecting({ host: "a", key: "SECRET-key", logins: [login("x")] }), function* () {
    const signals: Array<unknown> = []
    yield* Admin.on("approvalRequested", (signal) => Effect.sync(() => signals.push(signal)))
    const live = yield* Stream.runCollect(Admin.stream("Connect."))
    const run = yield* Runs.get(live.find((event) => event.type === "run_started")!.runId)
    const views = {
      live,
      run,
      signals,
      stored: yield* Stream.runCollect(Runs.events(run.runId)),
      inbox: yield* ListApprovals.dispatch({}),
      interrupts: yield* interruptsOf(run)
    }
    const shown = JSON.stringify({ host: "a", key: hidden, logins: [unseen("x")] })
    for (const [name, view] of Object.entries(views)) {
      expect(JSON.stringify(view), name).toContain(shown)
      expect(JSON.stringify(view), name).not.toContain("SECRET")
    }
    yield* Admin.decide(run.approvals[0]!.id, { approve: true })
    yield* Admin.resume(run.runId)
    expect(yield* ranWith).toEqual([{ host: "a", key: "SECRET-key", logins: [login("x")] }])
  })
)

describe("an approver's changes", () => {
  const [x, y] = [login("x"), login("y")]
  const cases = {
    "keep a secret that is still masked": [
      { key: "SECRET-1", code: 7, jar: { a: "SECRET-2" } },
      { key: hidden, code: hidden, jar: hidden },
      { key: "SECRET-1", code: 7, jar: { a: "SECRET-2" } }
    ],
    "keep a secret that is left out": [
      { key: "SECRET-1", logins: [x] },
      { logins: [{ user: "x" }] },
      { key: "SECRET-1", logins: [x] }
    ],
    "replace a secret": [{ key: "SECRET-1" }, { key: "SECRET-2" }, { key: "SECRET-2" }],
    "add a secret": [{}, { key: "SECRET-2" }, { key: "SECRET-2" }],
    "remove a secret with null": [{ key: "SECRET-1" }, { key: null }, {}],
    "change an item in its place": [
      { logins: [x, y] },
      { logins: [unseen("z"), unseen("y")] },
      { logins: [login("z", x.password), y] }
    ],
    "drop an item, whose secret goes with it": [{ logins: [x, y] }, { logins: [unseen("y")] }, { logins: [y] }],
    "reorder items, which keep their own secrets": [
      { logins: [x, y] },
      { logins: [unseen("y"), unseen("x")] },
      { logins: [y, x] }
    ],
    "choose a member of a union that has no place for the secret": [
      { pay: { by: "card", pin: "SECRET-1" } },
      { pay: { by: "cash" } },
      { pay: { by: "cash" } }
    ]
  }
  for (const [name, [asked, changed, expected]] of Object.entries(cases)) {
    it.effect(
      `can ${name}, and the model is told of none`,
      scenario(connecting({ host: "a", ...asked }), function* (model) {
        const { runId, approvals } = yield* Admin.handle("Connect.")
        yield* Admin.decide(approvals[0]!.id, { approve: true, arguments: { host: "b", ...changed } })
        yield* Admin.resume(runId)
        expect(yield* ranWith).toEqual([{ host: "b", ...expected }])
        const told = JSON.stringify(model.requests.at(-1)!.messages.filter(({ role }) => role !== "assistant"))
        expect(told).toContain("The approver changed the arguments")
        expect(told).not.toContain("SECRET")
      })
    )
  }

  const unclear = {
    "in a new item": [{ logins: [x] }, { logins: [unseen("x"), unseen("z")] }, ["logins", 1, "password"]],
    "in one of two items that look alike": [
      { logins: [x, login("x", "SECRET-2")] },
      { logins: [unseen("x")] },
      ["logins", 0, "password"]
    ],
    "in a part of a secret": [{ jar: { a: "SECRET-1" } }, { jar: { a: hidden } }, ["jar", "a"]]
  } as const
  for (const [name, [asked, changed, path]] of Object.entries(unclear)) {
    it.effect(
      `are refused with a mask ${name}`,
      scenario(connecting({ host: "a", ...asked }), function* () {
        const { runId, approvals } = yield* Admin.handle("Connect.")
        const decision = Admin.decide(approvals[0]!.id, { approve: true, arguments: { host: "a", ...changed } })
        expect(yield* Effect.flip(decision)).toMatchObject({ issues: [{ path: ["arguments", ...path] }] })
        expect((yield* Runs.get(runId)).approvals).toHaveLength(1)
      })
    )
  }
})

it.effect(
  "an inline handler edits a sub-agent's call without seeing its secret",
  scenario(
    [calls(call("admin", { prompt: "Go." })), ...connecting({ host: "a", key: "SECRET-key" }), "Done."],
    function* () {
      const seen: Array<unknown> = []
      const Front = Agent.make("front", {
        tools: [AgentTool.make(Admin, { description: "Connects." })],
        approvalHandler: ({ arguments: args }) =>
          Effect.sync(() => (seen.push(args), { approve: true, arguments: { ...args, host: "b" } }))
      })
      yield* Front.handle("Connect.")
      expect([seen, yield* ranWith]).toEqual([[{ host: "a", key: hidden }], [{ host: "b", key: "SECRET-key" }]])
    }
  )
)

it.effect(
  "a note's text is shown to its approver, and is in no audit record",
  scenario(
    [
      calls(call("memory_write", { name: "diet", text: "NOTE" })),
      "Noted.",
      calls(call("memory_write", { name: "diet", text: "NOTE" }))
    ],
    function* () {
      const Careful = Agent.make("careful", { capabilities: [Memory.make()], requireApproval: ["memory_write"] })
      const { runId, approvals } = yield* Careful.handle("Remember.")
      expect(approvals[0]!.arguments).toEqual({ name: "diet", text: "NOTE" })
      yield* Effect.andThen(Careful.decide(approvals[0]!.id, { approve: true }), Careful.resume(runId))
      yield* Runs.cancel((yield* Careful.handle("Again.")).runId)
      const records = yield* all((yield* AgentStore).audit.list({ name: "memory_write" }))
      expect(records.map(({ outcome }) => outcome)).toEqual([
        "withdrawn",
        "approval_required",
        "ok",
        "approval_required"
      ])
      for (const record of records) expect(record.arguments).toEqual({ name: "diet", text: hidden })
    }
  )
)
