import type { Transactions } from "../../Transactor.ts"
import { asRead, asWrite, concealed, unlessAnswered } from "./around.ts"
import type { Call } from "./call.ts"
import { authorizeInstance, requirePreconditions, resolveInstance, validate } from "./checks.ts"
import type { Draft } from "../declaration/draft.ts"
import { underIntentKey } from "./outside.ts"
import type { Signature } from "../declaration/signature.ts"
import { inOrder, type Stage } from "./stage.ts"
import * as Stages from "./stages.ts"

/** Dispatch. Every surface enters at the top of the stage that this returns. */
export const makePipeline = (draft: Draft, signature: Signature, transactions: Transactions): Stage<Call> => {
  const admit = inOrder(resolveInstance(draft), authorizeInstance, validate(draft), ...requirePreconditions(draft))
  const parts = {
    authorize: Stages.authorize(draft, signature),
    work:
      draft.kind === "list"
        ? inOrder(Stages.takePage(draft, signature), Stages.passGate(draft))
        : inOrder(Stages.forAll(draft, admit), Stages.passGate(draft), Stages.serve(draft, signature, admit)),
    present: Stages.present(draft, signature),
    beforeCommit: Stages.beforeCommit
  }
  const perform = unlessAnswered(parts, draft.kind === "service" ? asWrite(parts, draft, transactions) : asRead(parts))
  return inOrder(
    Stages.bindServerArguments(draft),
    concealed(signature, inOrder(Stages.decodeArguments(signature), underIntentKey(draft, perform)))
  )
}
