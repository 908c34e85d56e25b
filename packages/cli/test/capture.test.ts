import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { Context, Effect, Exit, Layer, Scope } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { Transactor } from "effect-spec-agents"
import { Agent, AgentTool, Plan, SpecCapability } from "effect-spec-agents/agent"
import { Store } from "effect-spec-agents/store"
import { layerPrincipal } from "effect-spec-agents/testing"
import { afterAll, expect, it, onTestFinished } from "vitest"
import { pglite } from "../../store/test/databases.ts"
import { bank, deposit, specs, Teller } from "./bank.ts"
import { run } from "./running.ts"

const scope = Scope.makeUnsafe()
afterAll(() => Effect.runPromise(Scope.close(scope, Exit.void)))
const database = await Effect.runPromise(Layer.buildWithScope(pglite.client, scope))
const store = Layer.provideMerge(Layer.merge(Store.layerSql(), Transactor.layerSql), Layer.succeedContext(database))

/** Stores a conversation. Each approval takes the next of `decisions`, and is approved once there are no more. */
const converse = (prompts, script, { agent = Teller, decisions = [], principal = "ada" } = {}) => {
  const app = bank(store, script, [agent])
  return Effect.gen(function* () {
    const { id } = yield* agent.startConversation()
    for (const prompt of prompts) {
      let last = yield* agent.withConversation(id).handle(prompt)
      while (last.status === "awaiting_approval") {
        for (const { id } of last.approvals) yield* agent.decide(id, decisions.shift() ?? { approve: true })
        last = yield* agent.resume(last.runId)
      }
      expect(last.status).toBe("completed")
    }
    return { app, id }
  }).pipe(Effect.provide([app.layer, app.model, layerPrincipal(principal)]), Effect.runPromise)
}

const capture = async (...conversation: Parameters<typeof converse>) => {
  const { app, id } = await converse(...conversation)
  const { code, out, errors } = await run(app, `capture ${id} --as ada --id mine`)
  expect([code, out]).toEqual([0, expect.stringMatching(/^.*\n$/)])
  return { made: JSON.parse(out), notes: errors }
}

const paidIn = (...amounts: Array<number>) => amounts.map((cents) => ({ tool: "deposit", arguments: { cents } }))

it("capture neither migrates the store nor starts the app", async () => {
  const ending = await run(bank(store, []), "capture c1 --as ada")
  expect(ending).toMatchObject({ code: 10, errors: expect.stringContaining("store migrate") })
  const tables = Context.get(database, SqlClient)`select tablename from pg_tables where schemaname = 'public'`
  expect(await Effect.runPromise(tables)).toEqual([])
})

it("a conversation becomes one line with its prompts, and the writes that happened as they happened", async () => {
  const script = [{ calls: [deposit("a lot")] }, { calls: [deposit("5"), deposit(6), deposit(7)] }, "Done.", "Bye."]
  const decisions = [{ approve: true }, { approve: false }, { approve: true, arguments: { cents: 70 } }]
  const { made, notes } = await capture(["Pay in\n5, 6 and 7.", "Thanks."], script, { decisions })
  expect(made).toEqual({
    id: "mine",
    principal: { id: "ada" },
    user: ["Pay in\n5, 6 and 7.", "Thanks."],
    expect: { state: paidIn(5, 70) }
  })
  expect(notes).toContain("others denied")
})

it("a conversation in which all was denied becomes a case that denies, and expects no change", async () => {
  const { made } = await capture(["Pay in 5."], [{ calls: [deposit(5)] }, "No."], { decisions: [{ approve: false }] })
  expect(made).toMatchObject({ user: "Pay in 5.", approvals: "deny", expect: { state: [] } })
})

it("a secret argument is masked wherever it is repeated, whether its call was refused, changed or made", async () => {
  const set = (login: unknown) => ({ calls: [{ name: "set_password", arguments: { login } }] })
  const mail = { calls: [{ name: "send_mail", arguments: { text: "It is hunter-two, or hunter-three." } }] }
  const { made, notes } = await capture(
    ["Use hunter-one, or else hunter-two."],
    [set({ password: "hunter-one" }), set('{"hint":"a pet","password":"hunter-two"}'), mail, "Done."],
    { decisions: [{ approve: true, arguments: { login: { hint: "a pet", password: "hunter-three" } } }] }
  )
  expect(made).toMatchObject({
    user: "Use [secret], or else [secret].",
    standIns: { send_mail: { sent: "It is [secret], or [secret]." } },
    expect: {
      state: [{ tool: "set_password", arguments: { login: { hint: "a pet", password: "[secret]" } } }],
      called: [{ tool: "send_mail" }]
    }
  })
  expect(JSON.stringify(made) + notes).not.toContain("hunter")
  expect(notes).toContain("made-up value")
})

it("the arguments of a tool that is gone count as secret", async () => {
  const call = { name: "set_password", arguments: { login: { hint: "a pet", password: "hunter-two" } } }
  const { id } = await converse(["Use hunter-two."], [{ calls: [call] }, "Done."])
  const { out, errors } = await run(bank(store, [], [Agent.make("teller", {})]), `capture ${id} --as ada`)
  expect(JSON.parse(out)).toMatchObject({ id, user: "Use [secret].", expect: { state: [] } })
  expect(errors).toContain("set_password")
})

it("a case expects a sub-agent's writes, and a plan's only if it was applied", async () => {
  const desk = Agent.make("desk", { tools: [AgentTool.make(Teller, { description: "Handles money." })] })
  const delegating = [
    { calls: [{ name: "teller", arguments: { prompt: "Pay 8." } }] },
    { calls: [deposit(8)] },
    "Ok.",
    "Ok."
  ]
  const { made } = await capture(["Pay in 8."], delegating, { agent: desk })
  expect(made).toEqual({ id: "mine", principal: { id: "ada" }, user: "Pay in 8.", expect: { state: paidIn(8) } })

  const planner = Agent.make("planner", { capabilities: [SpecCapability.make(specs), Plan.make()] })
  const planning = [
    { calls: [deposit(1), { name: "discard_plan" }, deposit(2), deposit(3), { name: "apply_plan" }] },
    "Ok."
  ]
  expect((await capture(["Pay in 5."], planning, { agent: planner })).made.expect).toEqual({ state: paidIn(2, 3) })
})

it("a conversation is found only under its owner and tenant", async () => {
  const principal = { id: "ada", tenantId: "acme", role: "staff" }
  const { app, id } = await converse(["Hello."], ["Hello."], { principal })
  expect(await run(app, `capture ${id}`)).toMatchObject({ code: 2, errors: expect.stringContaining("--as") })
  expect(await run(app, `capture ${id} --as ada`)).toEqual({
    code: 7,
    out: "",
    errors: expect.stringContaining("tenantId")
  })
  expect(await run(app, `capture ${id} --as {"id":"bo","tenantId":"acme"}`)).toMatchObject({ code: 7, out: "" })
  expect(JSON.parse((await run(app, `capture ${id} --as ${JSON.stringify(principal)}`)).out)).toMatchObject({
    principal
  })
})

it("a captured case runs as it is printed, and passes for an agent that does the same", async () => {
  const script = () => [{ calls: [deposit(5), { name: "send_mail", arguments: { text: "Paid in." } }] }, "Done."]
  const { made } = await capture(["Pay in 5."], script())
  const folder = mkdtempSync(join(tmpdir(), "cli-capture-"))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  writeFileSync(join(folder, "cases.jsonl"), JSON.stringify(made))
  const { code, out } = await run(bank(Store.layerEmbedded(), script()), [
    "eval",
    join(folder, "cases.jsonl"),
    "--out",
    folder
  ])
  expect([code, out]).toEqual([0, expect.stringContaining("1 passed")])
})
