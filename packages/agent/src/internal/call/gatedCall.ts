import * as Effect from "effect/Effect"
import * as Equal from "effect/Equal"
import { ApprovalRequired, digestOf, type JournalledCall, PreconditionFailed } from "effect-spec-agents"
import type { Approval } from "../../records/Records.ts"
import { ownerOf, type Repositories } from "../../records/Repositories.ts"
import { answers, approvedArguments, newApproval, type Question } from "../approval/approvals.ts"
import { type Answer, type Dispatch, type Hooks, sharesConnection } from "./keyedCall.ts"
import { observe, shownOf } from "../approval/previews.ts"
import { visible } from "./results.ts"

const denied = (message: string) => new PreconditionFailed({ status: 403, code: "denied", message })

/** What a call is told of an approval that does not let it pass. */
const refusalOf = (approval: Approval, { spec }: JournalledCall) => {
  const { id, status, decision, fixed } = approval
  if (status === "denied") return denied(`The call was denied${decision?.reason ? `: ${decision.reason}` : "."}`)
  if (status === "approved") {
    const changed = JSON.stringify(visible(spec.definition.mask(approvedArguments(approval)), fixed))
    return denied(`The call was approved only with other arguments. To go on, send these: ${changed}`)
  }
  const message = "This call needs approval. Send it again once it is approved."
  return new ApprovalRequired({ message, approvalId: id })
}

/** Opens the gate of a call outside a run by using up an approval of it, or else asks for one. It tells `onApproval` which. */
export const gatedCall = (
  store: Repositories,
  call: JournalledCall,
  dispatch: Dispatch,
  onApproval: (approval: Approval) => void
): Dispatch => {
  const { approvals } = store
  const { definition } = call.spec

  const useApproval = Effect.fnUntraced(function* (question: Question) {
    for (const approval of yield* approvals.usable(definition.name)) {
      if (!answers(approval, question) || !(yield* approvals.use(approval.id))) continue
      onApproval(approval)
      return approval
    }
    return undefined
  })

  const ask = Effect.fnUntraced(function* (question: Question) {
    const callId = yield* digestOf(definition.name, question.decider, question.arguments)
    const rehearsal = definition.previews
      ? yield* observe(definition, (host) => dispatch({ ...host, isRehearsed: true }))
      : undefined
    const approval = yield* approvals.ask(
      yield* newApproval(
        definition,
        { owner: ownerOf(call.principal), callId },
        { ...question, ...(rehearsal && { rehearsed: [rehearsal.call] }) }
      )
    )
    onApproval(approval)
    return approval
  })

  const gated: Dispatch = (hooks) =>
    Effect.suspend((): Answer => {
      let open: Question | undefined
      /** Used up where no rollback gives it back, so it holds when the transaction is tried again. */
      let spent: Question | undefined
      let passed: { readonly question: Question; readonly approval: Approval } | undefined
      let stale: Approval | undefined

      const gate: Hooks["gate"] = Effect.fnUntraced(function* (request) {
        if (!(yield* hooks.gate(request))) return false
        if (!request.needs) {
          if (!spent) passed = undefined
          return true
        }
        const question = { decider: request.needs, arguments: yield* request.arguments, fixed: request.fixed }
        const approval = Equal.equals(spent, question) ? passed?.approval : yield* useApproval(question)
        if (approval) {
          passed = { question, approval }
          if (!sharesConnection(store, call)) spent = question
          return true
        }
        open = question
        return false
      })

      const onChanges: Hooks["onChanges"] = (changes) => {
        const shown = passed?.approval.rehearsed?.[0]?.changes
        if (!passed || (shown && Equal.equals(shownOf(shown), shownOf(changes)))) return Effect.void
        open = passed.question
        stale = passed.approval
        return Effect.fail(new ApprovalRequired())
      }

      // The approval is stored after the rollback. One that came through since the gate lets the call pass after all.
      return Effect.catch(dispatch({ ...hooks, gate, ...(definition.previews && { onChanges }) }), (error) => {
        const question = open
        if (!question) return Effect.fail(error)
        // The rollback gave a stale approval back. Beside its successor, it could let the call pass twice.
        const retire = stale ? approvals.use(stale.id) : Effect.void
        return Effect.flatMap(Effect.andThen(retire, ask(question)), (approval) =>
          answers(approval, question) ? gated(hooks) : Effect.fail(refusalOf(approval, call))
        )
      })
    })
  return gated
}
