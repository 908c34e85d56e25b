import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type * as Schema from "effect/Schema"
import type { ToolDefinition } from "effect-spec-agents/tools"
import type { Exposure, Label } from "../../records/Exposure.ts"
import { leavesOf } from "../approval/secrets.ts"
import type { Blueprint } from "../blueprint/blueprint.ts"
import type { ToolUse, Turn } from "../conversation/transcript.ts"
import type { ParentCall, Session } from "../run/session.ts"
import { isExposed } from "./labels.ts"
import { allBefore, loadedBefore, passagesIn, type Reading } from "./passages.ts"

// What a model may not do alone once it has read untrusted text.

export type Reason = Exclude<Exposure["reason"], "policy">

/** On a tool that is no read and yet writes nothing itself: each write that it leads to is judged on its own. */
export interface Indirect {
  readonly isIndirect?: true
}

/** Why a model that has seen text with this label needs a person for a tool, if it does. */
export const reasonFor = (agent: Blueprint, seen: Label, tool: ToolDefinition & Indirect): Reason | undefined => {
  if (!isExposed(seen) || tool.isIndirect || agent.untrustedTextMayCall?.includes(tool.name)) return undefined
  return !tool.readOnly ? "write" : tool.openWorld && seen.private ? "leaves_app" : undefined
}

/** The URL that is a call's only argument. Any other argument could carry data out. */
const soleUrl = (params: Schema.Json): string | undefined => {
  const [value, other] = Predicate.isObject(params) ? Object.values(params).filter(Predicate.isNotNull) : []
  return other === undefined && Predicate.isString(value) && /^https?:\/\/\S+$/i.test(value) ? value : undefined
}

/** Whether a text has the URL whole. A part of a longer one is a choice, and a choice says something. */
const holdsWhole = (text: string, url: string): boolean =>
  Array.from(text.matchAll(/https?:\/\/[^\s<>"`\\]+/gi), ([found]) => found).some((found) =>
    [found, found.replace(/[.,;:!?'*]+$/, ""), found.replace(/['\])].*$/, "")]
      .flatMap((form) => [form, form.replaceAll("&amp;", "&")])
      .some((form) => form === url || `${form}/` === url)
  )

const isPage = ({ tools }: Session, { name, params, result }: ToolUse): boolean =>
  result?.isFailure === false && tools.get(name)?.openWorld === true && soleUrl(params) !== undefined

/** It reads the prompts and then the pages, newest first, so that following a link costs the same at every step. */
const isGivenIn = (readings: ReadonlyArray<Reading>, url: string): boolean => {
  const inAny = (textsOf: (session: Session, turn: Turn) => ReadonlyArray<Schema.Json>) =>
    readings.some(({ session, turns }) =>
      turns.findLast((turn) => textsOf(session, turn).some((text) => Predicate.isString(text) && holdsWhole(text, url)))
    )
  return (
    inAny((session, turn) =>
      turn.stored.message.role === "user"
        ? passagesIn(session, turn).flatMap(({ text, origin }) => (origin.from === "user" ? text : []))
        : []
    ) ||
    inAny((session, { calls }) => calls.flatMap((call) => (isPage(session, call) ? leavesOf(call.result!.value) : [])))
  )
}

/** The same for one call. A URL from the user or from a fetched page says nothing that the model has learnt since. */
export const reasonToAsk = (made: ParentCall, tool: ToolDefinition): Effect.Effect<Reason | undefined> => {
  const reason = reasonFor(made.session.agent, made.call.seen, tool)
  const url = reason === "leaves_app" && soleUrl(made.call.params)
  if (!url) return Effect.succeed(reason)
  if (isGivenIn(loadedBefore(made), url)) return Effect.undefined
  return Effect.map(allBefore(made), (readings) => (isGivenIn(readings, url) ? undefined : reason))
}
