import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { Conflict } from "../Errors.ts"
import type { Outcome } from "./dispatch/outcome.ts"

/** What an eval's trial lets the app reach. Whatever could act beyond the trial's copy of the data asks for it. */
export interface Containment {
  /** The specs, tools and MCP servers that may run as they are. */
  readonly allowed: ReadonlySet<string>
  readonly standIns: ReadonlyMap<string, (input: unknown) => Outcome<unknown, never>>
  /** Is told of each call that was kept from reaching out. */
  readonly onRefused: (name: string) => void
}

/** It is set only in a trial, around the app's Layer and its runs. */
export const Containment: Context.Reference<Containment | undefined> = Context.Reference<Containment | undefined>(
  "effect-spec-agents/Containment",
  { defaultValue: () => undefined }
)

export const refuseToReachOut = ({ onRefused }: Containment, name: string): Effect.Effect<never, Conflict> =>
  Effect.suspend(() => {
    onRefused(name)
    return Effect.fail(new Conflict({ message: `"${name}" could reach out and has no stand-in, so it did not run.` }))
  })
