import { toJsonValue } from "#kernel"

/** A record as JSON, which is all that a database gives back, so that a test cannot pass on a value that one would change. */
export const copy = <A extends object>(record: A): A => toJsonValue(record) as A
