import * as Schema from "effect/Schema"

/** Milliseconds since the epoch. What never expires does so at `Infinity`. */
export const Time: Schema.Number = Schema.Number
