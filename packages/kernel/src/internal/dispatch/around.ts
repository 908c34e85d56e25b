import * as Effect from "effect/Effect"
import { writing } from "../../Freshness.ts"
import type { Transactions } from "../../Transactor.ts"
import { type Call, outputOf, type Parts, secured, transacted } from "./call.ts"
import type { Draft } from "../declaration/draft.ts"
import { callOutside } from "./outside.ts"
import type { Signature } from "../declaration/signature.ts"
import { inOrder, later, type Stage, type Task } from "./stage.ts"

// What stands around the stages: a transaction, a host's cache or answer, and the hiding of secrets.

export const asWrite = (parts: Parts, draft: Draft, transactions: Transactions): Stage<Call> => {
  const { atomic, outside } = draft
  const act = inOrder(parts.work, parts.present, parts.beforeCommit)
  const atomically = (stage: Stage<Call>) => (call: Call) => {
    const write = later(stage, call)
    return writing(call.caller.principal, atomic === false ? write : transacted(call, transactions, write))
  }
  const apart = inOrder(parts.authorize, atomically(act))
  // Under RowSecurity the permissions need a transaction too, and share the write's.
  const together = atomically(inOrder(parts.authorize, act))
  return (call) => {
    if (!outside || call.options.isRehearsed) return call.security && atomic !== false ? together(call) : apart(call)
    return writing(call.caller.principal, callOutside(draft, transactions, call, parts))
  }
}

export const asRead = ({ authorize, work, present, beforeCommit }: Parts): Stage<Call> => {
  const read = inOrder(authorize, cached(inOrder(work, present)), beforeCommit)
  const asOne = secured(read)
  // A host's gate and cache may wait for others, so they get no transaction to hold meanwhile.
  return (call) => (call.options.gate || call.options.aroundRead ? read(call) : asOne(call))
}

/** A cache may stand in for a read only where the permissions were granted without a row. */
const cached =
  (stage: Stage<Call>): Stage<Call> =>
  (call) => {
    const { aroundRead } = call.options
    if (!aroundRead || call.items[0]!.rowCheck) return stage(call)
    const request = { arguments: call.decoded.json, fixed: call.decoded.fixed, needs: undefined }
    const read = outputOf(stage, () => call.copy())
    return Effect.map(aroundRead(request, read as never) as Task<unknown>, (output) => (call.output = output))
  }

export const unlessAnswered = ({ authorize }: Parts, perform: Stage<Call>): Stage<Call> => {
  const answer = inOrder(authorize, (call) => Effect.map(call.options.answer!, (output) => (call.output = output)))
  return (call) => (call.options.answer ? answer(call) : perform(call))
}

export const concealed = ({ input }: Signature, stage: Stage<Call>): Stage<Call> =>
  input.hasSecrets ? (call) => input.conceal(later(stage, call), call.raw, call.server) : stage
