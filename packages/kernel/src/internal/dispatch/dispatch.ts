import type { Caller } from "../../CallContext.ts"
import type { DispatchOptions } from "../../DispatchOptions.ts"
import type { Transactions } from "../../Transactor.ts"
import type { Draft } from "../declaration/draft.ts"
import type { Signature } from "../declaration/signature.ts"
import type { Security } from "../sql/security.ts"
import type { CallHooks } from "./hooks.ts"
import type { Enclosure } from "./nesting.ts"

/** All that is known of one call before its first step. No step changes it. */
export interface Dispatch {
  readonly draft: Draft
  readonly signature: Signature
  readonly transactions: Transactions
  /** The app's `RowSecurity`, if it has one. */
  readonly security: Security | undefined
  /** Whether its steps share one transaction. */
  readonly isAtomic: boolean
  /** The transaction of the rehearsal, plan or other call that this one is part of. */
  readonly enclosure: Enclosure | undefined
  readonly isRehearsal: boolean
  readonly caller: Caller
  readonly raw: unknown
  readonly options: DispatchOptions
  readonly hooks: CallHooks
}
