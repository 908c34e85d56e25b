import { expect, expectTypeOf, it } from "@effect/vitest"
import { Effect, Schema, Stream } from "effect"
import { Agent, Capability, Runs } from "effect-spec-agents/agent"
import { serve, vendors } from "../../models/test/vendors.ts"
import { calling, on } from "./onVendors.ts"
import { call, calls, cancel, Clerk, note, scenario, tool, writes } from "./shop.ts"
import { historyFaults } from "./validHistory.ts"

const Due = Schema.Struct({ amount: Schema.Int, on: Schema.Date })
const due = { amount: 5, on: "2026-01-02T00:00:00.000Z" }
const decoded = { amount: 5, on: new Date(due.on) }
const answer = (value: unknown) => call("final_answer", value)
const Biller = Clerk.with({ outputSchema: Due })

it.live.each(vendors)("%s uses a tool, is told the issues of its answer, and the result is decoded", (vendor) =>
  Effect.gen(function* () {
    const server = yield* serve(vendor, [
      calling("look"),
      { reasoning: { text: "Hm.", signature: "c2ln" }, ...calling("final_answer", { ...due, amount: "lots" }) },
      { text: "Here it is:", ...calling("final_answer", due) }
    ])
    const agent = Agent.make("a", { tools: [tool("look", () => Effect.void)], outputSchema: Due })
    const run = yield* agent.handle("What is due?").pipe(on(server))
    expect(run).toMatchObject({ status: "completed", output: decoded, text: JSON.stringify(due) })
    if (run.status === "completed") expectTypeOf(run.output).toEqualTypeOf<typeof Due.Type>()
    else expectTypeOf(run.output).toEqualTypeOf<undefined>()
    expect(server.requests[0]!.toolSchemas).toMatchObject({ look: {}, final_answer: { required: ["amount", "on"] } })
    expect(server.requests[2]!.history.at(-1)).toEqual({ type: "user", text: expect.stringContaining("amount") })
  })
)

it.effect(
  "an answer that never fits fails the run after two more tries, and the conversation goes on",
  scenario(["Five.", "", calls(answer({})), "Hi."], function* ({ requests }) {
    const { id } = yield* Clerk.startConversation()
    expect(yield* Effect.flip(Biller.withConversation(id).handle("Due?"))).toMatchObject({ code: "invalid_output" })
    expect(requests).toHaveLength(3)
    expect((yield* Clerk.withConversation(id).handle("Hi.")).text).toBe("Hi.")
    expect(requests.flatMap(({ messages }) => historyFaults(messages))).toEqual([])
    expect(requests[3]!.tools.map(({ name }) => name)).not.toContain("final_answer")
  })
)

it.effect(
  "JSON that comes as text, fenced or not, is an answer too",
  scenario([JSON.stringify(due), `\`\`\`json\n${JSON.stringify(due)}\n\`\`\`\n`], function* () {
    expect([(yield* Biller.handle("Due?")).output, (yield* Biller.handle("Due?")).output]).toEqual([decoded, decoded])
  })
)

const json = JSON.stringify(due)
const Verdict = Schema.Literals(["yes", "no"])
const Counts = Schema.Array(Schema.Int)

for (const [outputSchema, reply, output] of [
  [Due, `Here you are:\n\`\`\`JSON\n${json}\n\`\`\`\nAsk for {more}.`, decoded],
  [Due, `The answer is ${json}.`, decoded],
  [Due, `Maybe {"amount":1}? No.</think>\n${json}`, decoded],
  [Due, `<tool_call>{"name":"final_answer","arguments":${json}}</tool_call>`, decoded],
  [Due, JSON.stringify(json), decoded],
  [Due, calls(answer({ value: due })), decoded],
  [Schema.Union([Due, Schema.Null]), calls(answer(due)), decoded],
  [Counts, "[1, 2]", [1, 2]],
  [Counts, "They are:\n[1, 2]", [1, 2]],
  [Counts, calls(answer([1, 2])), [1, 2]],
  [Verdict, "yes\n", "yes"],
  [Verdict, '"yes"', "yes"],
  [Schema.Int, "42", 42],
  [Schema.String, "Use {} or ```[1]```.", "Use {} or ```[1]```."],
  [Schema.String, "42", "42"],
  [Due, `[final_answer] For {name}, see [1] and [this](x):\n${json}\nI left {id} out.`, decoded],
  [Due, `${json}\n${json}\nSource: [1]`, decoded],
  [Due, `I looked up {"id":1}.\n\`\`\`json\n${json}\n\`\`\``, decoded],
  [Due, JSON.stringify([{ type: "function", function: { name: "final_answer", arguments: json } }]), decoded],
  [Due, `{"name":"functions.final_answer","arguments":${json}}`, decoded],
  [Schema.Array(Due), `Here it is [${json}]`, [decoded]],
  [Schema.Array(Schema.String), 'The tags are ["a]", "\\"b"], see [this](x).', ["a]", '"b']],
  [Verdict, "**Yes**.", "yes"],
  [Verdict, "```\nno\n```", "no"],
  [Schema.String, "**Yes**.", "**Yes**."],
  [Schema.String, 'Here it is: {"value":"on"}', "on"],
  [Schema.String, 'Put {"value":"on"} in the file.', 'Put {"value":"on"} in the file.'],
  [Schema.String, "Close it with </think> at the end.", "Close it with </think> at the end."],
  [Due, `Such as:\n\`\`\`json\n${json}\n\`\`\`\nBut mine is ${JSON.stringify({ ...due, amount: 6 })}`, undefined],
  [Due, `${json} No, rather {"amount":6,`, undefined],
  [Due, `{"rejected":${json},"chosen":`, undefined],
  [Schema.Struct({ note: Schema.optionalKey(Schema.String) }), "I cannot fill {} in.", undefined],
  [Counts, "Sources:\n[1] says 40 and 50.", undefined],
  [Counts, "To do:\n[ ] count them", undefined],
  [Schema.String, 'Set ```"debug"``` there.', 'Set ```"debug"``` there.'],
  [Due, `Either ${json} or ${JSON.stringify({ ...due, amount: 6 })}`, undefined],
  [Due, `\`\`\`\n${json}\n\`\`\` or \`\`\`\n{"amount":6}\n\`\`\``, undefined],
  [Counts, "I cannot tell, see [1].", undefined],
  [Verdict, "yes and no", undefined],
  [Schema.String, calls(answer({ wrong: "a" })), undefined]
] as const) {
  it.effect(
    `an answer is ${output === undefined ? "not guessed from" : "read from"} ${JSON.stringify(reply)}`,
    scenario([reply], function* () {
      const agent = Clerk.with({ outputSchema: outputSchema as Schema.Codec<unknown, unknown>, outputRetries: 0 })
      const read = Effect.match(agent.handle("Well?"), { onSuccess: (run) => run.output, onFailure: () => undefined })
      expect(yield* read).toEqual(output)
    })
  )
}

it.effect(
  "a schema need not be an object",
  scenario([calls(answer({ value: ["yes"] }))], function* () {
    const { output } = yield* Clerk.with({ outputSchema: Schema.Array(Schema.Literals(["yes", "no"])) }).handle("Well?")
    expectTypeOf(output).toEqualTypeOf<ReadonlyArray<"yes" | "no"> | undefined>()
    expect(output).toEqual(["yes"])
  })
)

it.effect(
  "an answer given beside other calls does not count, since it could not know their results",
  scenario([calls(note("a"), answer({ ...due, amount: 1 })), calls(answer(due))], function* () {
    expect([(yield* Biller.handle("Due?")).output, yield* writes]).toEqual([decoded, ["note a"]])
  })
)

it.effect(
  "a paused run has no output, and has it once resumed, however often",
  scenario([calls(cancel("o1")), calls(answer(due))], function* () {
    const { runId, approvals, output } = yield* Biller.handle("Cancel.")
    expect(output).toBeUndefined()
    yield* Clerk.decide(approvals[0]!.id, { approve: true })
    expect([(yield* Biller.resume(runId)).output, (yield* Biller.resume(runId)).output]).toEqual([decoded, decoded])
    expect((yield* Runs.get(runId)).output).toEqual(due)
  })
)

it.effect(
  "an answer that is cut off is no answer",
  scenario([{ ...calls(answer(due)), finish: "length" }], function* () {
    const { status, output } = yield* Biller.handle("Due?")
    expect([status, output]).toEqual(["truncated", undefined])
  })
)

it.effect(
  "a capability that rewrites text rewrites the output",
  scenario([calls(answer({ card: "4242" }))], function* () {
    const redacting = Capability.make({
      wrapModelCall: (next, request) =>
        Stream.map(next(request), (part) =>
          part.type === "text-delta" ? { ...part, delta: part.delta.replace("4242", "*") } : part
        )
    })
    const agent = Agent.make("a", { capabilities: [redacting], outputSchema: Schema.Struct({ card: Schema.String }) })
    expect((yield* agent.handle("Card?")).output).toEqual({ card: "*" })
  })
)

it("a tool may not take the answer's name", () => {
  const agent = Agent.make("a", { tools: [tool("final_answer", () => Effect.void)] })
  expect(() => agent.with({ outputSchema: Due })).toThrow("rename that tool")
})
