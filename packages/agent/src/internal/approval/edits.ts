import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Equal from "effect/Equal"
import type * as Schema from "effect/Schema"
import {
  type CurrentPrincipal,
  PreconditionFailed,
  Principal,
  type Refusal,
  ServiceValidationError
} from "effect-spec-agents"
import type { PrincipalResolver, Resolved } from "../../PrincipalResolver.ts"
import type { Approval } from "../../records/Records.ts"
import type { Reviser } from "./approvals.ts"

// An edit is checked as the call will be, while the approver can still mend it. The check opens no gate: the call
// itself goes through all of dispatch.

/** A refusal that names no field is the fault of those that were changed. */
const atFields = (
  { code, message, issues }: Refusal.Refusal["error"],
  asked: Schema.JsonObject,
  edited: Schema.JsonObject
) => {
  const changed = Object.keys({ ...asked, ...edited }).filter((name) => !Equal.equals(asked[name], edited[name]))
  return new ServiceValidationError({
    issues: (issues ?? [{ path: [], code, message }]).flatMap((issue) =>
      issue.path.length > 0 ? [issue] : changed.map((name) => ({ ...issue, path: [name] }))
    )
  })
}

const unresolved = () =>
  new PreconditionFailed({
    status: 503,
    code: "owner_unresolved",
    message: "The call's owner could not be looked up, so the changes cannot be checked. Try again."
  })

/** Refuses changed arguments with which the owner's call would not reach its gate. */
export const checkEdit: (
  approval: Approval,
  edited: Schema.JsonObject,
  tool: Reviser | undefined,
  resolver: PrincipalResolver["Service"] | undefined
) => Effect.Effect<void, ServiceValidationError | PreconditionFailed, CurrentPrincipal> = Effect.fnUntraced(
  function* (approval, edited, tool, resolver) {
    const [{ owner, fixed, arguments: asked }, decider, objection] = [approval, yield* Principal, tool?.objection]
    if (!objection) return
    const call = { action: approval.tool, ...(approval.runId !== undefined && { transport: "agent" as const }) }
    const objectionOf = ({ principal, seeds = Context.empty() }: Resolved, args: Schema.JsonObject) =>
      objection(args, fixed, call).pipe(
        Effect.provideService(Principal, principal),
        Effect.provideContext(seeds),
        // Its checks may need a seed that only the owner's own request or run brings.
        Effect.catchDefect(() => Effect.succeed("unknown" as const))
      )
    const judge = Effect.fnUntraced(function* (as: Resolved) {
      const found = yield* objectionOf(as, edited)
      if (found !== undefined && found !== "unknown") return yield* atFields(found, asked, edited)
    })

    if (decider.id === owner.id) return yield* judge({ principal: decider })
    const resolved =
      resolver && (yield* Effect.mapError(Effect.timeout(resolver.resolve(owner), "30 seconds"), unresolved))
    if (resolved) return yield* judge(resolved)
    // Roles are never stored. Someone with whom the asked call passes can stand in for its owner.
    for (const principal of [owner.tenantId ? { ...owner } : { id: owner.id }, decider])
      if ((yield* objectionOf({ principal }, asked)) === undefined) return yield* judge({ principal })
  }
)
