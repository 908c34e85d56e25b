import * as Schema from "effect/Schema"

/** One row, as it is presented. `before` is `null` for a creation, and `after` for a deletion. */
export class Change extends Schema.Opaque<Change>()(
  Schema.Struct({
    before: Schema.NullOr(Schema.JsonObject),
    after: Schema.NullOr(Schema.JsonObject)
  })
) {}

/** What a call does to one row, in a form that can be stored for approvers who are not yet known. */
export class KeptChange extends Schema.Opaque<KeptChange>()(
  Schema.Struct({
    /** As the caller sees it, in the `client` audience. */
    own: Change,
    /** Presented for nobody in particular, with every limited field. Show it only through the dispatcher's `unseal`. */
    sealed: Change,
    /** The fields of `sealed` that differ on every run. */
    ignore: Schema.Array(Schema.String)
  })
) {}
