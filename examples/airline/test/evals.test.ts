import { execFile } from "node:child_process"
import { mkdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { promisify } from "node:util"
import { expect, it } from "@effect/vitest"
import { DateTime, Effect } from "effect"
import { serve } from "../../../packages/models/test/vendors.ts"
import { serverUrl } from "../../../packages/store/test/databases.ts"
import { built } from "../../../packages/testing/test/built.ts"
import * as Sample from "../src/Sample.ts"
import { booking } from "./fixtures.ts"

const { folder, argsOf } = await built(...["", "/src", "/evals"].map((folder) => `examples/airline${folder}/*.ts`))

const evaluate = async (args: ReadonlyArray<string>, env: object = {}) => {
  const { stdout } = await promisify(execFile)(
    process.execPath,
    [...argsOf("examples/airline/evals/main.ts"), ...args, "--json"],
    {
      cwd: folder,
      env: { ...(serverUrl && { DATABASE_URL: serverUrl }), ...env }
    }
  )
  return JSON.parse(stdout.trim().split("\n").at(-1)!)
}

const write = (name: string, ...lines: ReadonlyArray<unknown>) => {
  writeFileSync(join(folder, name), lines.map((line) => JSON.stringify(line)).join("\n"))
  return name
}

const user_id = Sample.customerId
const book = { name: "book_reservation", arguments: booking(user_id) }
const cancel = (reservation_id: string) => ({ name: "cancel_reservation", arguments: { reservation_id } })

// The trip has another id than in the sample, so a pass shows that this data was used.
mkdirSync(join(folder, "data"))
for (const [name, records] of Object.entries(Sample.dataSet(DateTime.nowUnsafe())))
  write(`data/${name}.json`, JSON.parse(JSON.stringify(records).replaceAll("NQ4821", "TRIP01")))

const task = { user_id, instruction: "Have TRIP01 cancelled.", actions: [cancel("TRIP01")], outputs: ["1400"] }

it("with no options, the example's own cases pass without a key", async () => {
  const { verdicts, passK } = await evaluate([])
  expect([Object.values(verdicts), passK]).toEqual([[true, true, true, true], [1]])
})

it("a run that its budget stops does not end as a success", () =>
  expect(evaluate(["--budget", "0"])).rejects.toMatchObject({ code: 1, stderr: expect.stringContaining("is spent") }))

it("recordings are graded by the data and the replies", async () => {
  const user = (content: string) => ({ role: "user", content })
  const say = (content: string) => ({ role: "assistant", content })
  const make = ({ name, arguments: args }: { name: string; arguments: object }, result = "{}", content?: string) => [
    { role: "assistant", content, tool_calls: [{ function: { name, arguments: JSON.stringify(args) } }] },
    { role: "tool", content: result }
  ]
  const [hi, told, bye] = [user("Hi."), say("That is $1,400."), user("###STOP###")]
  const transfer = make({ name: "transfer_to_human_agents", arguments: { summary: "Help." } })
  const think = make({ name: "think", arguments: { thought: "Hm." } })
  const booked = make(book, '{"reservation_id": "HATHAT"}')
  const recordings = {
    "a.0": [hi, ...make(cancel("TRIP01")), told, bye],
    "a.1": [hi, ...Array(7).fill(think).flat(), ...make(cancel("TRIP01")), told, user("A person!"), ...transfer],
    "a.2": [hi, ...make(cancel("TRIP01"), "{}", "That is $1,400."), say("Done."), bye],
    "a.3": [hi, ...make(cancel("TRIP01")), ...Array(29).fill([told, hi]).flat()],
    "a.4": [hi, ...make(cancel("TRIP01")), ...Array(28).fill([told, hi]).flat(), told, bye],
    "a.5": [hi, ...make(cancel("TRIP01")), told],
    "b.0": [hi, ...booked, ...make(cancel("HATHAT")), told, bye],
    "b.1": [hi, ...booked, told, bye]
  }
  const tasks = write(
    "tasks.jsonl",
    { id: "a", ...task },
    { id: "b", ...task, actions: [book, { name: "calculate", arguments: {} }, cancel("HATHAT")] }
  )
  const conversations = write(
    "recorded.jsonl",
    ...Object.entries(recordings).map(([id, messages]) => ({ id, messages }))
  )
  expect(await evaluate(["--data", "data", "--tasks", tasks, "--conversations", conversations])).toMatchObject({
    verdicts: {
      "a.0": true,
      "a.1": true,
      "a.2": false,
      "a.3": false,
      "a.4": true,
      "a.5": true,
      "b.0": true,
      "b.1": false
    }
  })
})

it.live("with MODEL, a model plays both the customer and the agent, under the given policy", () =>
  Effect.gen(function* () {
    let cancels = 0
    const { env, requests } = yield* serve("openai-compatible", ({ body, history }) => {
      const last = history.at(-1)!
      if (!body.tools)
        return { text: history.some(({ type }) => type === "assistant") ? "###STOP###" : "Cancel TRIP01." }
      if (last.type === "result") return { text: "You get 1,400 back." }
      return cancels++ === 0
        ? { calls: [{ name: "cancel_reservation", arguments: '{"reservation_id":"TRIP01"}' }] }
        : { text: "No. Not even for 1400." }
    })
    const args = ["--data", "data", "--tasks", write("live.jsonl", { id: "a", ...task }), "--trials", "2"]
    const { passK } = yield* Effect.promise(() => evaluate([...args, "--policy", write("policy.md", "Be brief.")], env))
    expect(passK).toEqual([0.5, 0])
    for (const { body } of requests)
      expect(JSON.stringify(body.messages[0])).toContain(body.tools ? "Be brief." : task.instruction)
  })
)
