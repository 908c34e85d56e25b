import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { Exposure, Origin, Source } from "../../records/Exposure.ts"
import type { Approval } from "../../records/Records.ts"
import { maskedArguments } from "../../records/SecretPaths.ts"
import { leavesOf, valueAt } from "../approval/secrets.ts"
import { attachments } from "../blueprint/blueprint.ts"
import { textOf as textOfFile } from "../conversation/fileContent.ts"
import { attachmentIdOf } from "../conversation/promptMessage.ts"
import { partsOf, type Turn } from "../conversation/transcript.ts"
import type { ParentCall, Session } from "../run/session.ts"
import { isExposed } from "./labels.ts"
import { folded, mentionOf } from "./mentions.ts"
import { allBefore, leavesWithPaths, type Passage, passagesIn, type Reading } from "./passages.ts"

// What an approver is told. It is worked out only when someone is asked, and it never opens a gate.

/** Each value is looked for in the whole conversation. */
const mostOrigins = 500

const fromSource = (source: Source, isUntrusted: boolean): Passage["origin"] => ({
  from: isUntrusted ? "untrusted" : "trusted",
  source
})

const ofFiles = ({ store, agent, journal }: Session, { stored }: Turn): Effect.Effect<ReadonlyArray<Passage>> => {
  const read = Effect.fnUntraced(function* (id: string) {
    const { kind, name, charset } = yield* store.attachments.get(id)
    if (kind !== "text") return []
    const text = yield* textOfFile((yield* store.attachments.read(id)).bytes, charset)
    const origin = fromSource({ kind: "attachment", name }, !agent.trusts(attachments))
    return [{ text, origin, at: stored.createdAt }]
  })
  const ids = partsOf(stored.message).flatMap((part) => attachmentIdOf(part) ?? [])
  const files = Effect.forEach(ids, (id) => Effect.catchTag(read(id), "NotFound", () => Effect.succeed([])))
  return Effect.map(journal.asOwner(files), (all) => all.flat())
}

/** All that one model had been sent, oldest first. */
const passagesOf = Effect.fnUntraced(function* ({ session, turns }: Reading) {
  const { store, agent, journal, opening } = session
  const instructions = opening.map(({ content }): Passage => ({
    text: `${content}`,
    origin: { from: "trusted" },
    at: 0
  }))
  const notes = (yield* journal.asOwner(store.notes.all(agent.name))).map(({ name, text, updatedAt, untrusted }) => ({
    text,
    origin: fromSource({ kind: "note", name }, untrusted === true),
    at: updatedAt
  }))
  const files = (yield* Effect.forEach(turns, (turn) => ofFiles(session, turn))).flat()
  const passages = turns.flatMap((turn) => passagesIn(session, turn))
  return [...instructions, ...notes, ...files, ...passages].toSorted((one, other) => one.at - other.at)
})

/** The first passage with the value decides, but the user's own words count whenever they came. */
const originOf = (passages: ReadonlyArray<Passage>, value: Schema.Json): Passage["origin"] => {
  const mentions = mentionOf(value)
  if (!mentions) return { from: "nowhere" }
  if (passages.some(({ origin, text }) => origin.from === "user" && mentions(text))) return { from: "user" }
  // A tool that only repeats what the model gave it does not vouch for it.
  const isEcho = ({ call, origin }: Passage) =>
    origin.from === "trusted" && call !== undefined && leavesOf(call.params).some((leaf) => mentions(folded(`${leaf}`)))
  return passages.find((passage) => mentions(passage.text) && !isEcho(passage))?.origin ?? { from: "nowhere" }
}

const originsOf = (passages: ReadonlyArray<Passage>, asked: Approval): ReadonlyArray<Origin> =>
  (asked.isPlan ? (asked.rehearsed ?? []) : [asked])
    .flatMap((call, index) => leavesWithPaths(maskedArguments(call)).map(([path]) => ({ call, index, path })))
    .slice(0, mostOrigins)
    .map(({ call, index, path }) => ({
      ...(asked.isPlan && { step: index + 1 }),
      path,
      ...(asked.fixed.includes(path[0]!) ? { from: "trusted" } : originOf(passages, valueAt(call.arguments, path)))
    }))

const nameOf = ({ kind, name }: Source): string =>
  kind === "tool" ? name : `${kind === "input" ? "" : `the ${kind} `}${JSON.stringify(name)}`

const why: Record<Exposure["reason"], string> = {
  write: "This change needs your approval because the agent has read text that someone else wrote",
  leaves_app:
    "This request could carry private data out of the app, and the agent has read text that someone else wrote",
  policy: "This call always needs approval. The agent has also read text that someone else wrote"
}

/** The approval, with what its approver should know if the call's model had read untrusted text. */
export const withExposure: (made: ParentCall, asked: Approval, reason: Exposure["reason"]) => Effect.Effect<Approval> =
  Effect.fnUntraced(function* (made, asked, reason) {
    if (!isExposed(made.call.seen)) return asked
    const sources = made.call.seen.untrusted!
    const passages = (yield* Effect.forEach(yield* allBefore(made), passagesOf))
      .flat()
      .map((passage) => ({ ...passage, text: folded(passage.text) }))
    const message = `${why[reason]}: ${sources.map(nameOf).join(", ")}.`
    return { ...asked, exposure: { reason, message, sources, origins: originsOf(passages, asked) } }
  })
