import * as Effect from "effect/Effect"
import * as Equal from "effect/Equal"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import type * as Schema from "effect/Schema"
import type { Change, KeptChange, Rehearsal } from "#kernel"
import type { ToolDefinition } from "effect-spec-agents/tools"
import type { ApprovalPreview, PreviewedChange, RehearsedCall } from "../../records/ApprovalPreview.ts"
import { maskedArguments } from "../../records/SecretPaths.ts"
import { summaryOf } from "./approvals.ts"
import { marked, type Masking, withoutSecretsOf } from "./secrets.ts"

/** What a rehearsal showed, as an approval keeps it. */
export const rehearsedCall = (
  tool: Pick<ToolDefinition, "name" | "summary"> & Masking,
  { request, changes }: Pick<Rehearsal, "request" | "changes">
): Effect.Effect<RehearsedCall> =>
  Effect.map(request.arguments, (args) => ({
    tool: tool.name,
    summary: summaryOf(tool),
    ...marked(tool, args),
    changes,
    ...(request.needs && { needs: request.needs })
  }))

const blur = <A extends Schema.Json>(json: A, names: ReadonlyArray<string>): A => {
  if (Array.isArray(json)) return json.map((item) => blur(item, names)) as Schema.Json as A
  if (!Predicate.isObject(json)) return json
  const blurField = (value: Schema.Json, name: string) => (names.includes(name) ? "(generated)" : blur(value, names))
  return Record.map(json as Schema.JsonObject, blurField) as A
}

const blurChange = ({ before, after }: Change, names: ReadonlyArray<string>) => ({
  before: blur(before, names),
  after: blur(after, names)
})

/** All that any viewer is shown of these changes. */
export const shownOf = (changes: ReadonlyArray<KeptChange>, generated: ReadonlyArray<string> = []): Schema.Json =>
  changes.map(({ own, sealed, ignore }) => [blurChange(own, generated), blurChange(sealed, [...ignore, ...generated])])

/** Whether these calls did what was rehearsed, and need the same deciders. */
export const isAsRehearsed = (rehearsed: ReadonlyArray<RehearsedCall>, now: ReadonlyArray<RehearsedCall>): boolean => {
  const outline = (call: RehearsedCall, index: number) => {
    const generated = rehearsed[index]?.generated ?? []
    return [call.tool, call.needs, blur(call.arguments, generated), shownOf(call.changes, generated)]
  }
  return Equal.equals(rehearsed.map(outline), now.map(outline))
}

/** Whether these are the same calls, whatever they would change by now. */
export const areSameCalls = (
  rehearsed: ReadonlyArray<RehearsedCall>,
  others: ReadonlyArray<RehearsedCall>
): boolean => {
  const outline = ({ tool, arguments: args, generated = [] }: RehearsedCall) => [tool, blur(args, generated)]
  return Equal.equals(rehearsed.map(outline), others.map(outline))
}

export const noChange: Change = { before: null, after: null }

const listed = (call: RehearsedCall, changes: ReadonlyArray<Change>): ReadonlyArray<PreviewedChange> => {
  const { tool, summary, generated = [] } = call
  const args = maskedArguments(call)
  const { items } = args
  // Each row of a bulk call gets its own item, or the whole list would be repeated for each.
  const isBulk = changes.length > 1 && Array.isArray(items)
  return (changes.length > 0 ? changes : [noChange]).map((change, index) => ({
    tool,
    summary,
    arguments: blur(isBulk ? (items[index] as Schema.JsonObject) : args, generated),
    ...blurChange(change, generated)
  }))
}

/** The calls with one viewer's changes for each. A later step's row may hold an earlier step's secret. */
const previewOf = (
  rehearsed: ReadonlyArray<RehearsedCall>,
  changes: ReadonlyArray<ReadonlyArray<Change>>
): ApprovalPreview => {
  const scrub = withoutSecretsOf(rehearsed)
  const scrubbed = ({ before, after }: Change) => ({ before: before && scrub(before), after: after && scrub(after) })
  return { changes: rehearsed.flatMap((call, index) => listed(call, changes[index]!.map(scrubbed))) }
}

/** An approval's `rehearsed`, as its owner may see it. */
export const ownPreview = (rehearsed: ReadonlyArray<RehearsedCall>): ApprovalPreview =>
  previewOf(
    rehearsed,
    rehearsed.map(({ changes }) => changes.map(({ own }) => own))
  )

/** The same, as anyone else may see it. */
export const unsealedPreview = (
  rehearsed: ReadonlyArray<RehearsedCall>,
  unseal: (tool: string, sealed: Change) => Effect.Effect<Change>
): Effect.Effect<ApprovalPreview> =>
  Effect.map(
    Effect.forEach(rehearsed, ({ tool, changes }) => Effect.forEach(changes, ({ sealed }) => unseal(tool, sealed))),
    (changes) => previewOf(rehearsed, changes)
  )
