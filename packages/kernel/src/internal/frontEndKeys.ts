import type * as Schema from "effect/Schema"

interface Presented {
  readonly destructive: boolean
  readonly category?: string | undefined
  readonly confirm?: string | undefined
  readonly summary?: string | undefined
}

/** What a front end needs to show a tool. Keep these out of a schema that goes to a model: some providers refuse them. */
export const frontEndKeys = ({ destructive, category, confirm, summary }: Presented): Schema.JsonObject => ({
  "x-destructive": destructive,
  ...(category !== undefined && { "x-category": category }),
  ...(confirm !== undefined && { "x-confirm": confirm }),
  ...(summary !== undefined && { "x-summary": summary })
})
