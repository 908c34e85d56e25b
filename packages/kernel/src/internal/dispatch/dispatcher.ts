import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { CallContext, type Caller, CurrentOrigin } from "../../CallContext.ts"
import { DeclarationError } from "../../Errors.ts"
import { Principal } from "../../Principal.ts"
import * as Refusal from "../../Refusal.ts"
import type { Preview } from "../../Rehearsal.ts"
import type { Dispatcher, GateRequest } from "../../Spec.ts"
import { type Transactions, Transactor } from "../../Transactor.ts"
import { Call, type Options, settingsUnder } from "./call.ts"
import { newCaller, passes } from "./caller.ts"
import { type Draft, serverArgumentsOf } from "../declaration/draft.ts"
import { journalled } from "./journalled.ts"
import { overlay, withoutCall } from "./lifetimes.ts"
import * as Outside from "./outside.ts"
import { makePipeline } from "./pipeline.ts"
import { unseal } from "./previews.ts"
import { rolledBack } from "./rehearsing.ts"
import { Security, securing } from "../sql/security.ts"
import type { Signature } from "../declaration/signature.ts"
import type { Task } from "./stage.ts"

const noTransaction: Transactions = { transact: (effect) => effect }
const noOptions: Options = {}

/** Binds a spec to the services that its Layer was given. */
export const makeDispatcher: (draft: Draft, signature: Signature) => Effect.Effect<Dispatcher, never, Transactor> =
  Effect.fnUntraced(function* (draft, signature) {
    const transactions = draft.kind === "service" && draft.atomic !== false ? yield* Transactor : noTransaction
    const services = Context.omit(...(draft.seeds ?? []))(withoutCall(yield* Effect.context<never>()))
    const [withServices, settingsOf] = [overlay(services), settingsUnder(services)]
    const stages = makePipeline(draft, signature, transactions)
    const pipeline = draft.kind === "service" ? journalled(draft, transactions, stages) : stages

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

    /** Runs a task with the spec's services, and with its caller's. */
    const inside = <A>(context: Context.Context<never>, { principal, call }: Caller, task: Task<A>) => {
      const signed = Context.add(Context.add(withServices(context), Principal, principal), CallContext, call)
      return Effect.setContext(task, Context.add(signed, CurrentOrigin, call))
    }

    /** The task must do nothing until it is run. */
    const enter = <A>(task: (caller: Caller) => Task<A>, call?: Partial<Caller["call"]>): Task<A> =>
      Effect.withFiber(({ context }) => {
        const caller = newCaller(context, draft.name, call)
        return inside(context, caller, task(caller))
      })

    const run = (context: Context.Context<never>, raw: unknown, options: Options): Task<unknown> => {
      const call = new Call(settingsOf(context), newCaller(context, draft.name, options.call), raw, options)
      const rest = pipeline(call)
      // Only an Effect can see services, so a call that never had to wait is spared providing them.
      if (!rest) return Effect.succeed(call.output)
      const finished = Effect.map(rest, () => call.output)
      return Effect.catchCause(inside(context, call.caller, finished), undeclaredDies)
    }

    const start = (context: Context.Context<never>, raw: unknown, options: Options = noOptions) => {
      if (!options.isRehearsed) return run(context, raw, options)
      const rehearsed = Effect.withFiber((fiber) => run(fiber.context, raw, options))
      return rolledBack(draft.name, transactions, rehearsed)
    }

    const dispatch = (raw: unknown, options?: Options) =>
      Effect.withFiber(({ context }) => start(context, raw, options))

    const rehearse: Dispatcher["rehearse"] = Effect.fnUntraced(function* (raw, options) {
      let [request, preview] = [] as [GateRequest?, Preview?]
      const gate = (asked: GateRequest) => Effect.sync(() => Boolean((request = asked)))
      const onPreview = (seen: Preview) => Effect.sync(() => void (preview = seen))
      yield* dispatch(raw, { ...options, gate, onPreview, isRehearsed: true })
      return { request: request!, preview: preview! }
    })

    const completeIntent = Effect.fnUntraced(function* (caller: Caller) {
      if (!draft.outside) throw new DeclarationError(draft.name, "it has no intents; declare it with .outside().")
      yield* Outside.requireNoTransaction(draft, transactions)
      const security = yield* Security
      const transact = security ? securing({ ...security, transactions }, caller) : transactions.transact
      const intent = yield* transact(Outside.findIntent(draft, caller))
      yield* Outside.complete(draft, caller, transact, intent, () => Effect.void)
    })

    const mayApprove = (by: NonNullable<Draft["approval"]>["by"]) =>
      enter((caller) => Effect.flatMap(Security, (security) => securing(security, caller)(passes(by, caller))))

    const { approval } = draft
    return {
      dispatch: dispatch as never,
      startUnsafe: start as never,
      rehearse,
      completeIntent: (idempotencyKey) => Effect.catchCause(enter(completeIntent, { idempotencyKey }), undeclaredDies),
      decode: (raw, { call, serverArguments } = {}) =>
        enter(
          (caller) =>
            Effect.flatMap(
              Effect.suspend(() => signature.input.decode(raw, serverArgumentsOf(draft, caller, serverArguments))),
              ({ json }) => json
            ),
          call
        ) as never,
      mayApprove: approval ? Effect.orDie(mayApprove(approval.by)) : Effect.succeed(false),
      revise: (...args) => Effect.provideContext(signature.input.revise(...args), services),
      unseal: (sealed) =>
        Effect.orDie(
          enter((caller) =>
            Effect.flatMap(Security, (security) => securing(security, caller)(unseal(draft, signature, sealed)))
          )
        ),
      transactions,
      connection: transactions.connection
    }
  })
