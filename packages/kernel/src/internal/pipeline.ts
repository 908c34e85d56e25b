import * as Effect from "effect/Effect"
import { writing } from "../Freshness.ts"
import type { Transactions } from "../Transactor.ts"
import { type Call, outputOf, secured, transacted } from "./call.ts"
import * as Checks from "./checks.ts"
import { type Draft, serverArgumentsOf } from "./draft.ts"
import { callOutside, underIntentKey } from "./outside.ts"
import type { Signature } from "./signature.ts"
import { inOrder, later, type Stage } from "./stage.ts"
import * as Stages from "./stages.ts"

/** Dispatch. Every surface enters at the top of the stage that this returns. */
export const makePipeline = (draft: Draft, signature: Signature, transactions: Transactions): Stage<Call> => {
  const authorize = Stages.authorize(draft, signature)
  const admit = inOrder(
    Checks.resolveInstance(draft),
    Checks.authorizeInstance,
    Checks.validate(draft),
    ...Checks.requirePreconditions(draft)
  )
  const work =
    draft.kind === "list"
      ? inOrder(Stages.takePage(draft, signature), Stages.passGate(draft))
      : inOrder(Stages.forAll(draft, admit), Stages.passGate(draft), Stages.serve(draft, signature, admit))
  const present = Stages.present(draft, signature)
  const parts = { authorize, work, present, beforeCommit: Stages.beforeCommit }

  return inOrder(
    requireSignInToBind(draft),
    concealed(
      draft,
      signature,
      inOrder(
        Stages.decodeArguments(draft, signature),
        underIntentKey(
          draft,
          unlessAnswered(authorize, draft.kind === "service" ? write(draft, transactions, parts) : read(parts))
        )
      )
    )
  )
}

type Parts = Readonly<Record<"authorize" | "work" | "present" | "beforeCommit", Stage<Call>>>

const read = ({ authorize, work, present, beforeCommit }: Parts): Stage<Call> => {
  const select = inOrder(authorize, cached(inOrder(work, present)), beforeCommit)
  const asOne = secured(select)
  // A host's gate and cache may wait for others, so they get no transaction to hold meanwhile.
  return (call) => (call.options.gate || call.options.aroundRead ? select(call) : asOne(call))
}

const write = (draft: Draft, transactions: Transactions, parts: Parts): Stage<Call> => {
  const { authorize, work, present, beforeCommit } = parts
  const act = inOrder(work, present, beforeCommit)
  const atomically =
    (stage: Stage<Call>): Stage<Call> =>
    (call) =>
      writing(
        call.caller.principal,
        draft.atomic === false ? later(stage, call) : transacted(call, transactions, later(stage, call))
      )
  // Under RowSecurity the permissions need a transaction too, and share the write's.
  const [apart, together] = [inOrder(authorize, atomically(act)), atomically(inOrder(authorize, act))]
  return (call) => {
    if (draft.outside && !call.options.isRehearsed)
      return writing(call.caller.principal, callOutside(draft, transactions, call, parts))
    return call.security && draft.atomic !== false ? together(call) : apart(call)
  }
}

/** Bound values mostly come from the principal, so without one the cure is to sign in. */
const requireSignInToBind =
  (draft: Draft): Stage<Call> =>
  ({ caller, options }) =>
    draft.serverArguments?.bound || options.serverArguments?.bound ? Checks.requireSignIn(draft, caller) : undefined

const concealed = (draft: Draft, { input }: Signature, stage: Stage<Call>): Stage<Call> =>
  input.hasSecrets
    ? (call) =>
        input.conceal(later(stage, call), call.raw, serverArgumentsOf(draft, call.caller, call.options.serverArguments))
    : stage

const unlessAnswered = (authorize: Stage<Call>, perform: Stage<Call>): Stage<Call> => {
  const answer = inOrder(authorize, (call) => Effect.map(call.options.answer!, (output) => (call.output = output)))
  return (call) => (call.options.answer ? answer(call) : perform(call))
}

/** A cache may stand in for a read only where the permissions were granted without a row. */
const cached =
  (stage: Stage<Call>): Stage<Call> =>
  (call) => {
    const { aroundRead } = call.options
    if (!aroundRead || call.items[0]!.rowCheck) return stage(call)
    const request = { arguments: call.decoded.json, fixed: call.decoded.fixed, needs: undefined }
    return Effect.map(aroundRead(request, outputOf(stage, call) as never), (json) => (call.output = json)) as never
  }
