import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Model } from "effect/ai"
import { Agent } from "effect-spec-agents/agent"
import type { ScriptedModel } from "effect-spec-agents/testing"
import { call, calls, Clerk, note, scenario, tool, writes } from "./shop.ts"
import { historyFaults } from "./validHistory.ts"

const sent = ({ requests }: ScriptedModel) => requests.at(-1)!.messages
const replyParts = (model: ScriptedModel) =>
  sent(model).flatMap((message) => (message.role === "assistant" ? message.content : []))
const under = (id: string, at: number) => ({ ...note(`${at}`), id })

it.effect(
  "a fit id is kept, and one that is missing, repeated or unfit is replaced",
  scenario(
    [
      calls(...["a", "a", "", "functions.add_note:0", "x".repeat(41)].map(under)),
      "Done.",
      calls(under("a", 5)),
      "Done."
    ],
    function* (model) {
      const { conversationId } = yield* Clerk.handle("Note.")
      yield* Clerk.withConversation(conversationId).handle("Again.")
      expect(replyParts(model)[0]).toMatchObject({ id: "a" })
      expect([historyFaults(sent(model)), (yield* writes).length]).toEqual([[], 6])
    }
  )
)

it.effect(
  "unreadable arguments and unfit names go back in a form that providers take",
  scenario([calls(call("add_note", "{"), call("1.get order", [1])), "Sorry."], function* (model) {
    yield* Clerk.handle("Note.")
    expect(replyParts(model).map((part) => part.type === "tool-call" && [part.name, part.params])).toEqual([
      ["add_note", {}],
      ["_1_get_order", {}]
    ])
  })
)

it.effect(
  "replies that say nothing are left out",
  scenario(
    ["", " \n", { reasoning: "Hm.", finish: "length" }, { calls: [note("a")], finish: "length" }, "Hi."],
    function* (model) {
      const { id } = yield* Clerk.startConversation()
      for (let prompt = 0; prompt < 5; prompt++) yield* Clerk.withConversation(id).handle("Hello?")
      expect(sent(model).map(({ role }) => role)).toEqual(Array(5).fill("user"))
    }
  )
)

it.effect(
  "half of a surrogate pair is sent nowhere",
  scenario(
    [{ reasoning: "\ud83d", text: "\ud83d", calls: [call("half", { "\ud83d": "\ud83d" }), call("half")] }, "Done."],
    function* (model) {
      yield* Agent.make("a", {
        systemPrompt: "\ud83d",
        tools: [tool("half", () => Effect.succeed({ "\ud83d": ["\ud83d"] }))]
      }).handle("\ud83d")
      expect([historyFaults(sent(model)), model.requests[1]!.instructions]).toEqual([[], "\ufffd"])
    }
  )
)

it.effect(
  "reasoning goes back to the provider that made it, and to no other",
  scenario(
    () => ({ reasoning: "Hm.", text: "Hi." }),
    function* (model) {
      const { id } = yield* Clerk.startConversation()
      const ask = (provider: string) =>
        Effect.provideService(Clerk.withConversation(id).handle("Hello."), Model.ProviderName, provider)
      yield* Effect.forEach(["one", "two", "one"], ask)
      expect(replyParts(model).map(({ type }) => type)).toEqual(["reasoning", "text", "text"])
    }
  )
)
