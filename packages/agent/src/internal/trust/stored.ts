import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Label } from "../../records/Exposure.ts"
import type { StoredMessage } from "../../records/Records.ts"
import type { Repositories, RunSnapshot } from "../../records/Repositories.ts"
import type { Scoped } from "../../records/Scoped.ts"
import type { Blueprint } from "../blueprint/blueprint.ts"
import { type Delegating, withSubAgents } from "../blueprint/subAgents.ts"
import { partsOf, Transcript } from "../conversation/transcript.ts"
import { clean, join } from "./labels.ts"
import { type Giver, labelOfPrompt, labelOfResult } from "./sources.ts"

// Release 0.1 stored no labels. Its messages get them as they are read, from the tools as they are declared now.

/** The built-in tools that give third parties' text, and a server's, under any prefix. */
const untrustedNames = /(http_get|http_send|read_file|list_files|write_file)$|.__./

const giverNamed = ({ definitions }: Blueprint, name: string): Giver => {
  const tool = definitions.get(name)
  const subAgent = (tool as Delegating<never> | undefined)?.subAgent
  const isUntrusted = subAgent
    ? withSubAgents([subAgent]).some(
        ({ tools, namespaces }) => namespaces?.length || tools.some(({ trust }) => trust === "untrusted")
      )
    : untrustedNames.test(name)
  return tool && !subAgent ? tool : { name, private: true, ...(isUntrusted && { trust: "untrusted" }) }
}

const neverRan = Schema.is(
  Schema.Struct({ error: Schema.Struct({ code: Schema.Literals(["denied", "unknown_tool", "cancelled"]) }) })
)

/** A reply or a summary has the label of all that came before it. */
const isCumulative = ({ message, summarizes }: StoredMessage) =>
  message.role === "assistant" || summarizes !== undefined

const inferred = (agent: Blueprint, stored: StoredMessage, before: Label): Label => {
  if (isCumulative(stored)) return before
  const [part] = partsOf(stored.message)
  if (part?.type !== "tool-result") return labelOfPrompt(agent, stored.message)
  const result = { value: part.result as Schema.Json, isFailure: part.isFailure }
  return labelOfResult(agent, giverNamed(agent, part.name), result, !(part.isFailure && neverRan(part.result)))
}

const labelled = (agent: Blueprint, messages: ReadonlyArray<StoredMessage>, earlier: Label) => {
  let seen = earlier
  return messages.map((stored): StoredMessage => {
    const label = stored.label ?? inferred(agent, stored, seen)
    seen = join(seen, label)
    return label === (stored.label ?? clean) ? stored : { ...stored, label }
  })
}

/** A whole conversation, with what its summaries stand for. One that was deleted is empty. */
export const wholeTranscript = (store: Repositories, agent: Blueprint, conversationId: string): Scoped<Transcript> =>
  store.conversations.messages(conversationId).pipe(
    Effect.flatMap(({ slice }) => slice({ offset: 0, limit: 2 ** 31 - 1, ordering: [] })),
    Effect.catchTag("NotFound", () => Effect.succeed([])),
    Effect.map((messages) => new Transcript(labelled(agent, messages, clean), []))
  )

/** The label of all that a conversation's model has been sent. */
export const labelOfConversation = (store: Repositories, agent: Blueprint, conversationId: string): Scoped<Label> =>
  Effect.map(wholeTranscript(store, agent, conversationId), ({ label }) => label)

/** The snapshot with a label on each message that needs one. */
export const withLabels = (store: Repositories, agent: Blueprint, snapshot: RunSnapshot): Scoped<RunSnapshot> => {
  const { messages, run } = snapshot
  const known = messages[0]!.seq === 1 ? clean : messages.find((stored) => stored.label && isCumulative(stored))?.label
  return Effect.map(
    known ? Effect.succeed(known) : labelOfConversation(store, agent, run.conversationId),
    (earlier) => ({
      ...snapshot,
      messages: labelled(agent, messages, earlier)
    })
  )
}
