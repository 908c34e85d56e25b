import { Refusal } from "effect-spec-agents"
import { withoutFields } from "#kernel"

/** The status, code and default message that a declared error is refused with. */
export const refusalOf = (type: Refusal.ErrorClass): Refusal.Refusal =>
  Refusal.fromError(withoutFields(type, ""), [type])
