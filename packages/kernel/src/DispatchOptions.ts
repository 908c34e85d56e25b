import type { Call } from "./CallContext.ts"
import type { Audience } from "./Output.ts"
import type { ServerArguments } from "./ServerArguments.ts"

/** What a surface says about one call. */
export interface DispatchOptions {
  /** `client` unless set. */
  readonly audience?: Audience | undefined
  readonly call?: Partial<Call> | undefined
  /** The surface's server arguments, on top of the spec's own. */
  readonly serverArguments?: ServerArguments | undefined
  /** Lowers a list's largest page. */
  readonly maxLimit?: number | undefined
}
