import * as Cause from "effect/Cause"
import { Clock } from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as References from "effect/References"
import { Scope } from "effect/Scope"
import { ParentSpan } from "effect/Tracer"
import { CallContext, type Caller, CurrentOrigin } from "../CallContext.ts"
import { Principal } from "../Principal.ts"
import { Progress } from "../Progress.ts"
import * as Refusal from "../Refusal.ts"
import type { Dispatcher } from "../Spec.ts"
import { type Transactions, Transactor } from "../Transactor.ts"
import { newCaller, passes } from "./caller.ts"
import type { Draft, Stage } from "./draft.ts"
import { makePipeline, serverArgumentsOf } from "./pipeline.ts"
import type { Signature } from "./signature.ts"

/** What belongs to a call, even if it happened to be around when the Layer was built. */
const perCall: ReadonlyArray<Context.Key<unknown, unknown>> = [
  Principal,
  CallContext,
  CurrentOrigin,
  Progress,
  Scope,
  ParentSpan,
  Clock,
  Layer.CurrentMemoMap,
  ...(Object.values(References) as ReadonlyArray<unknown>).filter(Context.isKey)
]

/** The services that may outlive a call. */
export const withoutCall: (context: Context.Context<never>) => Context.Context<never> = Context.omit(...perCall)

const noTransaction: Transactions = { transact: (effect) => effect }

/** Binds a spec to the services that its Layer was given. */
export const makeDispatcher: (draft: Draft, signature: Signature) => Effect.Effect<Dispatcher, never, Transactor> =
  Effect.fnUntraced(function* (draft, signature) {
    const transactions = draft.kind === "service" && draft.atomic !== false ? yield* Transactor : noTransaction
    const services = Context.omit(...(draft.seeds ?? []))(withoutCall(yield* Effect.context<never>()))
    const pipeline = makePipeline(draft, signature, transactions)

    const undeclaredDies = (cause: Cause.Cause<unknown>) =>
      Effect.failCause(
        Cause.fromReasons(
          cause.reasons.map((reason) =>
            Cause.isFailReason(reason) && !Refusal.isExpected(reason.error, draft.errors ?? [])
              ? Cause.makeDieReason(reason.error)
              : reason
          )
        )
      )

    const enter = <A>(stage: (caller: Caller) => Stage<A>, call?: Partial<Caller["call"]>): Stage<A> =>
      Effect.withFiber(({ context }) => {
        const caller = newCaller(context, draft.name, call)
        const inside = Context.merge(context, services).pipe(
          Context.add(Principal, caller.principal),
          Context.add(CallContext, caller.call),
          Context.add(CurrentOrigin, caller.call)
        )
        return Effect.setContext(
          Effect.suspend(() => stage(caller)),
          inside
        )
      })

    const { approval } = draft
    return {
      dispatch: (raw, options = {}) =>
        Effect.catchCause(
          enter((caller) => pipeline(raw, caller, options), options.call),
          undeclaredDies
        ) as never,
      decode: (raw, { call, serverArguments } = {}) =>
        enter(
          (caller) =>
            Effect.flatMap(
              signature.input.decode(raw, serverArgumentsOf(draft, caller, serverArguments)),
              ({ json }) => json
            ),
          call
        ) as never,
      mayApprove: approval ? Effect.orDie(enter((caller) => passes(approval.by, caller))) : Effect.succeed(false),
      revise: (...args) => Effect.provideContext(signature.input.revise(...args), services),
      connection: transactions.connection
    }
  })
