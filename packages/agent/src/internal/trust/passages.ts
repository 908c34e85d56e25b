import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type * as Schema from "effect/Schema"
import type { Origin } from "../../records/Exposure.ts"
import { isStaffReply } from "../../records/handOverMarks.ts"
import { isContainer } from "../../records/SecretPaths.ts"
import { textOf, type ToolUse, type Transcript, type Turn } from "../conversation/transcript.ts"
import type { ParentCall } from "../run/session.ts"
import { isExposed } from "./labels.ts"
import { wholeTranscript } from "./stored.ts"

/** A piece of text that a model was sent, and where it came from. */
export interface Passage {
  readonly text: string
  readonly origin: Pick<Origin, "from" | "source" | "callId" | "field">
  readonly at: number
  /** The call whose result it is in. */
  readonly call?: ToolUse
}

export type Leaf = readonly [path: ReadonlyArray<string>, value: Schema.Json]

export const leavesWithPaths = (json: Schema.Json, path: ReadonlyArray<string> = []): ReadonlyArray<Leaf> =>
  isContainer(json)
    ? Object.entries(json).flatMap(([key, item]) => leavesWithPaths(item, [...path, key]))
    : [[path, json]]

const liesIn = (path: ReadonlyArray<string>, field: string): boolean =>
  field.split(".").every((key, at) => key === path[at] || (key === "*" && at < path.length))

/** A result's trusted parts come first: a value that its row has too does not rest on the text alone. */
const ofResult = (call: ToolUse, at: number): ReadonlyArray<Passage> => {
  if (!call.result) return []
  const { value, label } = call.result
  return leavesWithPaths(value)
    .filter(([, leaf]) => Predicate.isString(leaf) || Predicate.isNumber(leaf))
    .map(([path, leaf]): Passage => {
      const isUntrusted = isExposed(label) && (label!.fields?.some((field) => liesIn(path, field)) ?? true)
      const where = { callId: call.id, ...(path.length > 0 && { field: path.join(".").slice(0, 100) }) }
      const source = { kind: "tool", name: call.name } as const
      return { text: String(leaf), origin: { from: isUntrusted ? "untrusted" : "trusted", source, ...where }, at, call }
    })
    .toSorted((one, other) => Number(one.origin.from === "untrusted") - Number(other.origin.from === "untrusted"))
}

/** `isDelegated` says that the prompt is another model's, whose conversation is read in its place. */
const ofTurn = ({ stored, calls, isRefused }: Turn, isDelegated: boolean): ReadonlyArray<Passage> => {
  const { message, label, createdAt: at } = stored
  if (isStaffReply(stored)) return [{ text: textOf(message), origin: { from: "trusted" }, at }]
  if (message.role !== "user") return calls.flatMap((call) => ofResult(call, at))
  if (isRefused || isDelegated) return []
  const source = label?.fields ? undefined : label?.untrusted?.[0]
  return [{ text: textOf(message), origin: source ? { from: "untrusted", source } : { from: "user" }, at }]
}

/** The turns that a model had been sent when it made a call. */
export interface Reading {
  readonly of: ParentCall
  readonly turns: ReadonlyArray<Turn>
  readonly passages: ReadonlyArray<Passage>
}

const readingOf = (of: ParentCall, { turns: all }: Transcript): Reading => {
  const turns = all.slice(
    0,
    all.findLastIndex(({ calls }) => calls.some(({ id }) => id === of.call.id))
  )
  return { of, turns, passages: turns.flatMap((turn) => ofTurn(turn, of.session.parent !== undefined)) }
}

/** A call, after the calls that delegated to its run. */
const lineOf = (call: ParentCall): ReadonlyArray<ParentCall> =>
  call.session.parent ? [...lineOf(call.session.parent), call] : [call]

/** What came before a call, as far as its run and those above it have loaded it. */
export const loadedBefore = (call: ParentCall): ReadonlyArray<Reading> =>
  lineOf(call).map((one) => readingOf(one, one.session.journal.transcript))

/** The same, with what summaries stand for. */
export const allBefore = (call: ParentCall): Effect.Effect<ReadonlyArray<Reading>> =>
  Effect.forEach(lineOf(call), (one) => {
    const { store, agent, journal } = one.session
    const transcript = journal.transcript.isPartial
      ? journal.asOwner(wholeTranscript(store, agent, journal.run.conversationId))
      : Effect.succeed(journal.transcript)
    return Effect.map(transcript, (whole) => readingOf(one, whole))
  })
