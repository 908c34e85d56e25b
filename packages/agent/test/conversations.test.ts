import { expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { TestClock } from "effect/testing"
import { Principal } from "effect-spec-agents"
import { DeleteConversation, ListConversations, ListMessages, Runs } from "effect-spec-agents/agent"
import { as, call, calls, cancel, Clerk, codes, failureTag, people, scenario } from "./shop.ts"

const hosted = Effect.provide(Layer.mergeAll(ListConversations.layer, ListMessages.layer, DeleteConversation.layer))
const list = hosted(Effect.map(ListConversations.dispatch(), ({ items }) => items))
const messages = (id: string) => hosted(Effect.map(ListMessages.dispatch({ id }), ({ items }) => items))
const remove = (id: string) => hosted(DeleteConversation.dispatch({ id }))

it.effect(
  "a conversation keeps its metadata, and each prompt sees those before it",
  scenario(["One.", "Two.", "Other."], function* ({ requests }) {
    const metadata = { topic: "billing", tags: ["a"] }
    const { id } = yield* Clerk.startConversation({ metadata })
    const chat = Clerk.withConversation(id)
    const runs = [yield* chat.handle("First."), yield* chat.handle("Second.")]
    expect(runs.map(({ conversationId }) => conversationId)).toEqual([id, id])
    expect(yield* list).toMatchObject([{ id, agent: "clerk", metadata }])
    yield* Clerk.handle("Elsewhere.")
    expect(requests.map(({ messages }) => messages.map(({ role }) => role))).toEqual([
      ["user"],
      ["user", "assistant", "user"],
      ["user"]
    ])
  })
)

it.effect(
  "metadata that is not JSON is refused",
  scenario([], function* () {
    for (const value of [new Date(0), 1n, Number.NaN]) {
      const refused = yield* Effect.flip(Clerk.startConversation({ metadata: { value } as never }))
      expect(refused).toMatchObject({ issues: [{ path: ["metadata"] }] })
    }
  })
)

it.effect(
  "the most recently used conversation is listed first",
  scenario(["Hi."], function* () {
    const older = yield* Clerk.startConversation()
    yield* TestClock.adjust(1)
    const newer = yield* Clerk.startConversation()
    expect((yield* list).map(({ id }) => id)).toEqual([newer.id, older.id])
    yield* TestClock.adjust(1)
    yield* Clerk.withConversation(older.id).handle("Hello.")
    expect((yield* list).map(({ id }) => id)).toEqual([older.id, newer.id])
  })
)

it.effect(
  "messages are listed in order, as they happened",
  scenario([{ reasoning: "Hm.", calls: [call("get_order", "{", "c1")] }, "Sorry."], function* () {
    const { conversationId, runId } = yield* Clerk.handle("Look.")
    expect(yield* messages(conversationId)).toMatchObject([
      { seq: 1, runId, role: "user", content: [{ type: "text", text: "Look." }] },
      { seq: 2, role: "assistant", content: [{ type: "reasoning" }, { type: "tool-call", id: "c1", params: "{" }] },
      { seq: 3, role: "tool", content: [{ type: "tool-result", id: "c1", isFailure: true }] },
      { seq: 4, role: "assistant", content: [{ type: "text", text: "Sorry." }] }
    ])
  })
)

it.effect(
  "to another owner or tenant, a conversation looks like a missing one",
  scenario(["Hi."], function* () {
    const { conversationId } = yield* Clerk.handle("Hello.")
    const attempts = (id: string) =>
      Effect.all([
        Effect.flip(messages(id)),
        Effect.flip(remove(id)),
        Effect.flip(Clerk.withConversation(id).handle("Mine."))
      ])
    const missing = yield* attempts("missing")
    expect(missing.map(({ _tag }) => _tag)).toEqual(Array(3).fill("NotFound"))
    for (const person of [people.bob, people.manager, people.otherAda, { id: "ada" }]) {
      expect(yield* as(person)(Effect.all([attempts(conversationId), list]))).toEqual([missing, []])
    }
    expect(yield* messages(conversationId)).toHaveLength(2)
  })
)

it.effect(
  "someone who has not signed in has no conversations and starts no run",
  scenario([], function* () {
    const attempts = Effect.all([
      failureTag(list),
      failureTag(Clerk.startConversation()),
      failureTag(Clerk.handle("Hello."))
    ])
    expect(yield* as(Principal.anonymous)(attempts)).toEqual(Array(3).fill("NotPermitted"))
  })
)

it.effect(
  "a run acts for its user, whatever principal is around it",
  scenario([calls(call("get_order", { id: "bobs" })), "No."], function* (model) {
    yield* Effect.provideService(Clerk.handle("Look."), Principal, people.bob)
    expect([codes(model), (yield* list).length]).toEqual([["not_permitted"], 1])
  })
)

it.effect(
  "while a run is live, a second prompt and deletion are Conflicts",
  scenario(
    () => Effect.never,
    function* () {
      const { id } = yield* Clerk.startConversation()
      const { runId } = yield* Clerk.fork({ prompt: "First.", conversationId: id })
      expect([yield* failureTag(Clerk.withConversation(id).handle("Second.")), yield* failureTag(remove(id))]).toEqual([
        "Conflict",
        "Conflict"
      ])
      yield* Runs.cancel(runId)
      expect(yield* remove(id)).toEqual({ id })
    }
  )
)

it.effect(
  "deleting a conversation takes its runs and approvals along",
  scenario([calls(cancel("o1"))], function* () {
    const { conversationId, runId, approvals } = yield* Clerk.handle("Cancel.")
    yield* remove(conversationId)
    expect([
      yield* list,
      yield* failureTag(Runs.get(runId)),
      yield* failureTag(Clerk.decide(approvals[0]!.id, { approve: true }))
    ]).toEqual([[], "NotFound", "NotFound"])
  })
)
