import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { DeclarationError } from "effect-spec-agents"

/** How a server holds the runs that work in its process. Paused runs and sub-runs do not count. */
export interface RunLimits {
  /** How many one principal may have. 50 by default. */
  readonly perPrincipal: number
  /** How many there may be in all. 2,000 by default. */
  readonly total: number
  /** How long a server that stops waits for the steps under way. 10 seconds by default. */
  readonly shutdownGrace: Duration.Input
  /** For hosts that freeze after the response: past this time a run begins no more steps, and is left `running`. */
  readonly deadline?: Duration.Input | undefined
}

const defaults: RunLimits = { perPrincipal: 50, total: 2000, shutdownGrace: "10 seconds" }

const reference = Context.Reference<RunLimits>("effect-spec-agents/RunLimits", { defaultValue: () => defaults })

const layer = (given: Partial<RunLimits>): Layer.Layer<never> => {
  const {
    perPrincipal = defaults.perPrincipal,
    total = defaults.total,
    shutdownGrace = defaults.shutdownGrace,
    deadline
  } = given
  for (const [name, count] of Object.entries({ perPrincipal, total })) {
    if (!(count >= 1)) throw new DeclarationError("RunLimits", `${name} must be a number of at least 1.`)
  }
  for (const [name, time] of Object.entries({ shutdownGrace, deadline })) {
    if (time !== undefined && Option.isNone(Duration.fromInput(time)))
      throw new DeclarationError("RunLimits", `${name} must be a duration, such as "10 seconds".`)
  }
  return Layer.succeed(reference, { perPrincipal, total, shutdownGrace, deadline })
}

/** The limits that the HTTP routes and `Recovery` apply. `layer` throws if one is wrong. */
export const RunLimits: Context.Reference<RunLimits> & {
  readonly layer: (limits: Partial<RunLimits>) => Layer.Layer<never>
} = Object.assign(reference, { layer })
