/** A record as a database would give it back, so that a test cannot pass on a value that one would change. */
export const copy = <A extends object>(record: A): A => JSON.parse(JSON.stringify(record))
