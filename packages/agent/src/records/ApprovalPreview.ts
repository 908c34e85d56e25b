import * as Schema from "effect/Schema"
import { Change, KeptChange } from "#kernel"
import { SecretPaths } from "./SecretPaths.ts"

const call = { tool: Schema.String, summary: Schema.String, arguments: Schema.JsonObject }

/** One row that a call will change. `before` and `after` are both `null` where its spec shows none. */
export class PreviewedChange extends Schema.Opaque<PreviewedChange>()(
  Schema.Struct({
    ...call,
    ...Change.fields
  })
) {}

/** What will change if an approval is granted, as one viewer may see it. */
export class ApprovalPreview extends Schema.Opaque<ApprovalPreview>()(
  Schema.Struct({
    changes: Schema.Array(PreviewedChange)
  })
) {}

/** What one call did when it was rehearsed. */
export class RehearsedCall extends Schema.Opaque<RehearsedCall>()(
  Schema.Struct({
    ...call,
    secrets: Schema.optionalKey(SecretPaths),
    needs: Schema.optional(Schema.Literals(["approver", "other_approver"])),
    changes: Schema.Array(KeptChange),
    /** In a plan: the fields that differ on every rehearsal, such as the ids that its steps generate. */
    generated: Schema.optionalKey(Schema.Array(Schema.String))
  })
) {}
