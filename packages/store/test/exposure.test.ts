import { describe, expect, layer } from "@effect/vitest"
import { Effect } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { Agent, AgentStore, Attachments } from "effect-spec-agents/agent"
import { Tool } from "effect-spec-agents/tools"
import { call, helpdesk, readTicket, refund, saying } from "../../agent/test/helpdesk.ts"
import { databases } from "./databases.ts"

/** Leaves the messages as release 0.1 stored them. */
const dropLabels = SqlClient.use((sql) => sql`update spec_agents_messages set body = (body::jsonb - 'label')::text`)

const tool = (name: string) => Tool.make(name, { description: "Reads.", readOnly: true, handler: async () => "Text." })

const withFile = Effect.map(
  Attachments.upload({ name: "a.txt", mediaType: "text/plain", content: new TextEncoder().encode("Hi") }),
  ({ id }) => ({ text: "Read it.", attachments: [id] })
)

describe.each(databases)("on $name", (database) => {
  layer(database.layer, { excludeTestServices: true })((it) => {
    const desk = helpdesk()
    const settings = { capabilities: desk.settings.capabilities, compaction: { aboveTokens: 150 } }
    const Before = Agent.make("desk", { ...settings, tools: ["http_get", "docs__search", "weather"].map(tool) })
    const Now = Agent.make("desk", settings)

    for (const [what, prompt, script, status] of [
      ["an attachment", withFile, [], "awaiting_approval"],
      ["http_get", Effect.succeed("Go."), [call("http_get")], "awaiting_approval"],
      ["a server's tool", Effect.succeed("Go."), [call("docs__search")], "awaiting_approval"],
      ["a field that is now marked", Effect.succeed("Go."), [readTicket], "awaiting_approval"],
      ["a plain tool", Effect.succeed("Go."), [call("weather"), call("read_file")], "completed"]
    ] as const) {
      for (const more of ["", "abc"]) {
        it.effect(`a write after ${what}, stored without labels${more && " and summarized"}, is ${status}`, () =>
          Effect.gen(function* () {
            const { conversationId } = yield* Before.handle(yield* prompt).pipe(saying(...script))
            const chat = Now.withConversation(conversationId)
            for (const letter of more) yield* chat.handle(letter.repeat(400)).pipe(saying())
            yield* dropLabels
            for (const _ of [1, 2]) {
              const run = yield* chat.handle("Pay.").pipe(saying(refund))
              expect(run.status).toBe(status)
            }
          }).pipe(Effect.provide(desk.services))
        )
      }
    }

    it.effect("a note is untrusted until that very text is approved, or it is written anew", () =>
      Effect.gen(function* () {
        const [{ notes }, note] = [yield* AgentStore, { agent: "other", name: "n", text: "a\0b" }]
        const isUntrusted = Effect.map(notes.get("other", "n"), ({ untrusted }) => untrusted)
        yield* notes.write({ ...note, untrusted: true })
        expect([yield* notes.approve({ ...note, text: "a" }), yield* isUntrusted]).toEqual([false, true])
        expect([yield* notes.approve(note), yield* isUntrusted]).toEqual([true, undefined])
        yield* Effect.andThen(notes.write({ ...note, untrusted: true }), notes.write(note))
        expect(yield* isUntrusted).toBeUndefined()
      }).pipe(Effect.provide(desk.services))
    )
  })
})
