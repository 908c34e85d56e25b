import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type * as Schema from "effect/Schema"
import type { ToolDefinition } from "effect-spec-agents/tools"
import type { Origin } from "../../records/Exposure.ts"
import { isStaffReply } from "../../records/handOverMarks.ts"
import { isContainer } from "../../records/SecretPaths.ts"
import { textOf, type ToolUse, type Transcript, type Turn } from "../conversation/transcript.ts"
import type { ParentCall, Session } from "../run/session.ts"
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

/** The keys of a record are data, which its author chose and an approver may not be allowed to see. */
const fieldNamer = (tool: ToolDefinition | undefined): ((path: ReadonlyArray<string>) => string) => {
  const declared = tool?.outputSchema && JSON.stringify(tool.outputSchema)
  const isName = (key: string) => /^[a-z_]\w{0,29}$/i.test(key) && (declared?.includes(`"${key}":`) ?? true)
  return (path) =>
    path
      .map((key) => (isName(key) || /^\d{1,3}$/.test(key) ? key : "*"))
      .join(".")
      .slice(0, 100)
}

/** A result's trusted parts come first: a value that its row has too does not rest on the text alone. */
const ofResult = ({ tools }: Session, call: ToolUse, at: number): ReadonlyArray<Passage> => {
  if (!call.result) return []
  const [{ value, label }, fieldAt] = [call.result, fieldNamer(tools.get(call.name))]
  return leavesWithPaths(value)
    .filter(([, leaf]) => Predicate.isString(leaf) || Predicate.isNumber(leaf))
    .map(([path, leaf]): Passage => {
      const isUntrusted = isExposed(label) && (label!.fields?.some((field) => liesIn(path, field)) ?? true)
      const where = { callId: call.id, ...(path.length > 0 && { field: fieldAt(path) }) }
      const source = { kind: "tool", name: call.name } as const
      return { text: String(leaf), origin: { from: isUntrusted ? "untrusted" : "trusted", source, ...where }, at, call }
    })
    .toSorted((one, other) => Number(one.origin.from === "untrusted") - Number(other.origin.from === "untrusted"))
}

/** A sub-run's prompt is left out: it is another model's, whose conversation is read in its place. */
export const passagesIn = (session: Session, { stored, calls, isRefused }: Turn): ReadonlyArray<Passage> => {
  const { message, label, createdAt: at } = stored
  if (isStaffReply(stored)) return [{ text: textOf(message), origin: { from: "trusted" }, at }]
  if (message.role !== "user") return calls.flatMap((call) => ofResult(session, call, at))
  if (isRefused || session.parent) return []
  const source = label?.fields ? undefined : label?.untrusted?.[0]
  return [{ text: textOf(message), origin: source ? { from: "untrusted", source } : { from: "user" }, at }]
}

/** The turns that a model had been sent when it made a call. */
export interface Reading {
  readonly session: Session
  readonly turns: ReadonlyArray<Turn>
}

const readingOf = ({ session, call }: ParentCall, { turns }: Transcript): Reading => {
  const end = turns.findLastIndex(({ calls }) => calls.some(({ id }) => id === call.id))
  return { session, turns: turns.slice(0, end) }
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
