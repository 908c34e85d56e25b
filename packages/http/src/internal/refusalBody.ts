import * as Schema from "effect/Schema"
import { Issue } from "effect-spec-agents"

/** The body of every refusal. */
export const RefusalBody: Schema.Codec<{
  readonly error: {
    readonly code: string
    readonly message: string
    readonly issues?: ReadonlyArray<Issue>
    readonly approvalId?: string
  }
}> = Schema.Struct({
  error: Schema.Struct({
    code: Schema.String,
    message: Schema.String,
    issues: Schema.optionalKey(Schema.Array(Issue)),
    approvalId: Schema.optionalKey(Schema.String)
  })
})
