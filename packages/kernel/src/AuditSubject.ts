import * as Schema from "effect/Schema"

/** A row that a call is about, such as `{ type: "reservation", id: "4WQ150" }`. */
export const AuditSubject = Schema.Struct({ type: Schema.String, id: Schema.String })
export type AuditSubject = typeof AuditSubject.Type

/** The id of such a row. `undefined` and `null` name none. */
export type SubjectId = string | number | bigint | null | undefined
