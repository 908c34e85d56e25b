import * as Context from "effect/Context"
import * as Layer from "effect/Layer"

export interface ArgumentLimits {
  /** The size of the arguments as JSON, in bytes. */
  readonly maxBytes: number
  /** How deep objects and arrays may nest. */
  readonly maxDepth: number
  /** The length of any one array. */
  readonly maxItems: number
  /** How many faults one refusal lists. */
  readonly maxIssues: number
}

const defaults: ArgumentLimits = { maxBytes: 1024 * 1024, maxDepth: 32, maxItems: 1000, maxIssues: 50 }
const reference = Context.Reference<ArgumentLimits>("effect-spec-agents/ArgumentLimits", {
  defaultValue: () => defaults
})

/** What any call's arguments must stay within: 1 MiB, depth 32, 1,000 items in an array and 50 issues, unless set. */
export const ArgumentLimits: Context.Reference<ArgumentLimits> & {
  readonly layer: (limits: Partial<ArgumentLimits>) => Layer.Layer<never>
} = Object.assign(reference, {
  layer: (limits: Partial<ArgumentLimits>) => Layer.succeed(reference, { ...defaults, ...limits })
})
