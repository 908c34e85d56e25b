import type * as Prompt from "effect/ai/Prompt"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { ToolDefinition } from "effect-spec-agents/tools"
import { masked, type Redaction, unwrapped } from "#kernel"
import type { OverseenConversation } from "../../records/OversightRepository.ts"
import type { Approval, StoredMessage } from "../../records/Records.ts"
import type { Repositories } from "../../records/Repositories.ts"
import type { Scoped } from "../../records/Scoped.ts"
import { isContainer } from "../../records/SecretPaths.ts"
import { valueAt } from "../approval/secrets.ts"
import { type ApprovableAgent, withSubAgents } from "../blueprint/subAgents.ts"
import { searchName } from "../catalog/toolSearch.ts"
import { partsOf } from "../conversation/transcript.ts"
import { type Unquote, unquoting } from "./quotes.ts"

// A conversation holds what its owner may see. This makes of it what an overseer may. It goes by the tools as they are
// declared now, so it holds for whatever any release has stored.

/** What stands for a whole text, result or set of arguments that an overseer is not shown. */
export const withheld = "[withheld]"

type Known<R> = Pick<ToolDefinition<R>, "mask" | "redact">

const isRefusal = Schema.is(Schema.Struct({ error: Schema.Struct({ code: Schema.String }) }))

/** The tools of a name. A call names no agent, so each of them has a say. */
const toolsIn = <R>(given: ReadonlyArray<ApprovableAgent<R>>, conversation: OverseenConversation) => {
  const all = withSubAgents(given)
  const agents = all.some(({ name }) => name === conversation.agent) ? all : []
  const tools = agents.flatMap(({ tools }) => tools)
  const unmarked = [searchName, ...agents.flatMap(({ namespaces = [] }) => namespaces)]
  const open: Known<R> = { mask: (args) => args as Schema.Json }
  return (name: string): ReadonlyArray<Known<R>> => {
    const named = tools.filter((tool) => tool.name === name)
    return named.length === 0 && unmarked.some((start) => name.startsWith(start)) ? [open] : named
  }
}

/** Nothing says which parts are private of a call whose tool is gone. */
const unknown = (value: Schema.Json): Redaction => ({ shown: withheld, withheld: [value] })

/** What a masked copy hides or leaves out, also where a model sent an array or object as JSON text. */
const hiddenBy = (shown: Schema.Json | undefined, sent: Schema.Json): ReadonlyArray<Schema.Json> => {
  const value = unwrapped(sent) as Schema.Json
  if (shown === undefined || shown === masked) return [sent, value]
  if (!isContainer(shown) || !isContainer(value)) return []
  const copies = new Map(Object.entries(shown))
  return Object.entries(value).flatMap(([key, item]) => hiddenBy(copies.get(key), item))
}

const ofArguments = <R>(tools: ReadonlyArray<Known<R>>, params: Schema.Json): Redaction => {
  if (tools.length === 0 || !isContainer(params)) return unknown(params)
  const shown = tools.reduce((args: Schema.Json, { mask }) => mask(args), params)
  return { shown, withheld: hiddenBy(shown, params) }
}

const ofResult = Effect.fnUntraced(function* <R>(
  tools: ReadonlyArray<Known<R>>,
  { result, isFailure }: Prompt.ToolResultPartEncoded,
  isShown: boolean
): Effect.fn.Return<Redaction, never, R> {
  if (isFailure) return { shown: isRefusal(result) ? { error: { code: result.error.code } } : withheld, withheld: [] }
  let left: Redaction = { shown: result as Schema.Json, withheld: [] }
  if (tools.length === 0) return unknown(left.shown)
  for (const { redact } of tools) {
    if (!redact) continue
    const next = yield* redact(left.shown)
    left = { shown: next.shown, withheld: [...left.withheld, ...next.withheld] }
  }
  return isShown && tools.every(({ redact }) => redact) ? left : { ...left, shown: withheld }
})

/** All that may say what is private in a conversation. */
export interface Sources {
  readonly conversation: OverseenConversation
  /** It must have been read after the messages that are to be shown, so that it holds them all. */
  readonly family: ReadonlyArray<StoredMessage>
  /** Their decisions may hold secrets that no model sent. */
  readonly approvals: ReadonlyArray<Approval>
}

export const sourcesOf: (store: Repositories, conversation: OverseenConversation) => Scoped<Sources> =
  Effect.fnUntraced(function* ({ oversight, approvals }, conversation) {
    const family = yield* oversight.family(conversation.id)
    // The result of a call that an approver changed has a note on that.
    const edited = new Set(family.flatMap(({ callId, note, runId }) => (callId && note ? [runId] : [])))
    return { conversation, family, approvals: (yield* Effect.forEach(edited, approvals.ofRun)).flat() }
  })

/** What the current principal may see of a message. */
export type Reading = (
  message: StoredMessage
) => Pick<StoredMessage, "editedArguments"> & { readonly parts: ReadonlyArray<Prompt.PartEncoded> }

const editedSecrets = ({ decision }: Approval): ReadonlyArray<Schema.Json> =>
  decision?.secrets?.map((path) => valueAt(decision.arguments ?? {}, path)) ?? []

/** Masks the secret arguments of a conversation's calls, wherever they are repeated. */
export const secretsOf = <R>(
  agents: ReadonlyArray<ApprovableAgent<R>>,
  { conversation, family, approvals }: Sources
): Unquote => {
  const toolsOf = toolsIn(agents, conversation)
  const sent = family
    .flatMap(({ message }) => partsOf(message))
    .flatMap((part) =>
      part.type === "tool-call" ? ofArguments(toolsOf(part.name), part.params as Schema.Json).withheld : []
    )
  return unquoting([...sent, ...approvals.flatMap(editedSecrets)])
}

export const readingOf: <R>(
  agents: ReadonlyArray<ApprovableAgent<R>>,
  results: ReadonlyArray<string>,
  sources: Sources
) => Effect.Effect<Reading, never, R> = Effect.fnUntraced(function* (
  agents,
  results,
  { conversation, family, approvals }
) {
  const toolsOf = toolsIn(agents, conversation)
  const keyOf = ({ runId, seq }: StoredMessage, at: number) => JSON.stringify([runId, seq, at])
  const redactions = new Map<string, Redaction>()
  for (const stored of family) {
    for (const [at, part] of partsOf(stored.message).entries()) {
      if (part.type === "tool-call")
        redactions.set(keyOf(stored, at), ofArguments(toolsOf(part.name), part.params as Schema.Json))
      if (part.type === "tool-result")
        redactions.set(keyOf(stored, at), yield* ofResult(toolsOf(part.name), part, results.includes(part.name)))
    }
  }
  const unquote = unquoting([
    ...[...redactions.values()].flatMap(({ withheld }) => withheld),
    ...approvals.flatMap(editedSecrets)
  ])
  const shownAt = (stored: StoredMessage, at: number) => {
    const shown = redactions.get(keyOf(stored, at))?.shown ?? withheld
    return shown === withheld ? shown : unquote.json(shown)
  }

  const partsShown = (stored: StoredMessage) =>
    partsOf(stored.message).flatMap((part, at): ReadonlyArray<Prompt.PartEncoded> => {
      switch (part.type) {
        case "text": {
          // A summary is made of results, and so is what agents and workflows say to one another.
          const isSaid = conversation.isListed && (stored.message.role !== "system" || stored.becomes !== undefined)
          return [{ type: "text", text: isSaid ? unquote.text(part.text) : withheld }]
        }
        case "file":
          return [part]
        case "tool-call":
          return [{ ...part, params: shownAt(stored, at) }]
        case "tool-result":
          return [{ ...part, result: shownAt(stored, at) }]
        default:
          return []
      }
    })

  return (stored) => ({
    parts: partsShown(stored),
    ...(stored.editedArguments !== undefined && { editedArguments: unquote.json(stored.editedArguments) })
  })
})
