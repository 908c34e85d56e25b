import * as Schema from "effect/Schema"
import { Refusal } from "effect-spec-agents"
import { hasUntrustedField, type UntrustedIn, withoutFields } from "#kernel"
import type { ToolDefinition } from "../ToolContract.ts"

const isRefusal = Schema.is(Schema.Struct({ error: Schema.Struct({ code: Schema.String }) }))

/** Finds third parties' text in a tool's results by its output schema, and in its refusals by its declared errors. */
export const untrustedBy =
  (output: UntrustedIn | undefined, errors: ReadonlyArray<Refusal.ErrorClass>): ToolDefinition["untrustedIn"] =>
  ({ value, isFailure }, isStrict) => {
    if (!isFailure) return output?.(value, isStrict) ?? []
    const isIts = (type: Refusal.ErrorClass) =>
      isRefusal(value) && Refusal.fromError(withoutFields(type, ""), [type]).error.code === value.error.code
    return errors.some((type) => isIts(type) && hasUntrustedField(type.ast, isStrict)) ? ["error"] : []
  }
