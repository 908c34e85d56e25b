import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { Freshness } from "#kernel"
import type { Label, Source } from "../../records/Exposure.ts"

export const clean: Label = {}
export const onlyPrivate: Label = { private: true }

/** Each reply carries its conversation's label, which therefore must not grow with it. */
const mostSources = 12
const longestName = 100

export const isExposed = (label: Label | undefined): boolean => label?.untrusted !== undefined

export const untrustedFrom = (kind: Source["kind"], name: string): Label => ({
  untrusted: [{ kind, name: name.slice(0, longestName).toWellFormed() }]
})

/** The label of two texts together. It is the first one itself where the other adds nothing. */
export const join = (one: Label, other: Label | undefined): Label => {
  const known = one.untrusted ?? []
  const added = (other?.untrusted ?? [])
    .filter(({ kind, name }) => !known.some((source) => source.kind === kind && source.name === name))
    .slice(0, mostSources - known.length)
  if (added.length === 0 && (one.private || !other?.private)) return one
  const untrusted = [...known, ...added]
  return { ...(untrusted.length > 0 && { untrusted }), ...((one.private || other?.private) && onlyPrivate) }
}

export const joinAll = (labels: ReadonlyArray<Label | undefined>): Label => labels.reduce(join, clean)

/** The label of what reaches a model from outside its conversation, such as its notes or its caller's prompt. */
export const Inherited: Context.Reference<Label> = Context.Reference<Label>("effect-spec-agents/InheritedLabel", {
  defaultValue: () => clean
})

/** The runs that begin or work within the effect have seen text with this label. */
export const inheriting =
  (label: Label) =>
  <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
    Effect.updateService(effect, Inherited, (outer) => join(outer, label))

/** Hears of the text that goes into the result of the tool call, or the workflow's step, that is under way. */
export const OnGiven: Context.Reference<(label: Label) => void> = Context.Reference<(label: Label) => void>(
  "effect-spec-agents/OnGiven",
  { defaultValue: () => () => {} }
)

/** Says that this result is made of text with this label. It is then not cached, since a copy would have none. */
export const gives: (label: Label) => Effect.Effect<void> = Effect.fnUntraced(function* (label) {
  if (!isExposed(label) && !label.private) return
  const [onGiven, keepFromCache] = [yield* OnGiven, yield* Freshness.OnCheck]
  onGiven(label)
  keepFromCache()
})
