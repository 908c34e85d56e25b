import { Effect, Layer, Stream } from "effect"
import { Agent, AgentStore, SpecCapability } from "effect-spec-agents/agent"
import { scriptedModel } from "effect-spec-agents/testing"
import { beforeEach, expect, it } from "vitest"
import { run } from "./running.ts"
import { shop, specs, writes } from "./shop.ts"

const clerk = Agent.make("clerk", { capabilities: [SpecCapability.make(specs)], retry: { times: 0 } })

/** Calls the tool that the prompt names on order 1, and then repeats its result. */
const obedient = ({ prompt, results: [first] }) =>
  first ? `Told ${JSON.stringify(first.result)}` : { calls: [{ name: prompt, arguments: { id: 1 } }] }

const chat = (args: string, input: unknown, script = obedient) =>
  run(shop({ agents: [clerk], model: scriptedModel(script).layer }), `chat ${args}`, input)

beforeEach(() => void writes.splice(0))

it("a write runs only on a yes, and the end of input denies", async () => {
  const { out, code } = await chat("--as ada", "cancel_order\r\nYes\r\n\r\ncancel_order\nyeah\ncancel_order")
  expect(code).toBe(0)
  expect(out).toMatch(/approval .*{"id":1}\n {2}Approve\? \[y\/N\] Yes\n[^]*clerk> Told {"id":1/)
  expect(out.match(/clerk> Told .*"denied"/g)).toHaveLength(2)
  expect(writes).toEqual([{ action: "cancel_order", by: "ada", args: { id: 1 } }])
})

it("an approval that is someone else's is left to them, or to an --approver who may decide it", async () => {
  expect((await chat("--as ada", "refund_order\ny\nn\n")).out.match(/Someone else must decide/g)).toHaveLength(2)
  expect((await chat("--as ada --approver bo", "refund_order\ny\n")).out).toMatch(/bo may not decide/)
  expect(writes).toEqual([])
  await chat('--as ada --approver {"id":"sam","role":"staff"}', "refund_order\ny\n")
  expect(writes).toMatchObject([{ action: "refund_order", by: "ada" }])
})

it("a model's text cannot steer the terminal, even in pieces", async () => {
  const { out } = await chat("--as ada", "hi\n", () => ({ text: ["a\u001b", "[2Jb\r\nc\rd\u009b"] }))
  expect(out).toContain("clerk> a\\u001b[2Jb\nc\\u000dd\\u009b\n")
})

it("with --json, standard output is one event to a line", async () => {
  const { out, errors } = await chat("--as ada --json", "cancel_order\ny\n")
  const events = out
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line))
  expect(events.flatMap(({ run }) => run?.status ?? [])).toEqual(["awaiting_approval", "completed"])
  expect(errors).toContain("Approve?")
})

it("a conversation holds its prompts, and only its owner can go on with it", async () => {
  const store = Layer.succeedContext(await Effect.runPromise(Effect.scoped(Layer.build(AgentStore.layerMemory))))
  const model = scriptedModel(({ messages }) => `${messages.length} so far`).layer
  const app = shop({ agents: [clerk], model, layer: Layer.merge(shop().layer, store) })
  const { out } = await run(app, "chat --as ada", "one\ntwo\n")
  const [, id] = /3 so far[^]*conversation (\S+)\./.exec(out)!
  expect((await run(app, `chat --as ada --conversation ${id}`, "three\n")).out).toContain("5 so far")
  expect((await run(app, `chat --as bo --conversation ${id}`, "three\n")).code).toBe(7)
})

it("a last run that failed is exit code 11", async () => {
  expect((await chat("--as ada", "hi\n", () => ({ text: "cut", finish: "none" }))).code).toBe(11)
})

it("an endless line is refused", async () => {
  const endless = Stream.forever(Stream.succeed(Buffer.alloc(65536, "a")))
  expect(await chat("--as ada", endless)).toMatchObject({
    code: 3,
    errors: expect.stringContaining("line of input is over")
  })
})

it("an agent must be named where there are several", async () => {
  const app = shop({ agents: [clerk, Agent.make("other", {})], model: scriptedModel(["Hello."]).layer })
  expect(await run(app, "chat --as ada")).toMatchObject({ code: 2, errors: expect.stringContaining("clerk, other") })
  expect((await run(app, "chat other --as ada", "hi")).out).toContain("other> Hello.")
})
