import * as Schema from "effect/Schema"
import * as Tuple from "effect/Tuple"
import { Notice } from "../../records/Notice.ts"

/** What a destination is given, and the JSON that a webhook sends. */
export const Notification = Notice.mapMembers(
  Tuple.map(
    Schema.fieldsAssign({
      /** The same on every attempt. */
      id: Schema.String,
      /** When it happened, in ISO 8601. */
      timestamp: Schema.String,
      /** Where a person who signs in can see it. */
      link: Schema.String
    })
  )
)
export type Notification = typeof Notification.Type
