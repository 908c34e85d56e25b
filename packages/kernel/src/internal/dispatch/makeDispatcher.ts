import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import * as Tracer from "effect/Tracer"
import { CallContext, type Caller, CurrentOrigin } from "../../CallContext.ts"
import type { DispatchOptions } from "../../DispatchOptions.ts"
import { ApprovalRequired, DeclarationError, NotFound } from "../../Errors.ts"
import { writing } from "../../Freshness.ts"
import { Principal } from "../../Principal.ts"
import { fromError } from "../../Refusal.ts"
import type { SpecDefinition } from "../../SpecDefinition.ts"
import { type Transactions, Transactor } from "../../Transactor.ts"
import { Containment } from "../containment.ts"
import type { Draft } from "../declaration/draft.ts"
import type { Signature } from "../declaration/signature.ts"
import { isExpected } from "../expected.ts"
import { asFixed } from "../schema/fixedArguments.ts"
import { Gatekeeper } from "../serving/gatekeeper.ts"
import { Security, securing } from "../sql/security.ts"
import { withArguments } from "./arguments.ts"
import { newCaller, passes } from "./caller.ts"
import type { KeptChange } from "./changes.ts"
import { admit, authorize } from "./checks.ts"
import { contained } from "./contained.ts"
import type { Dispatch } from "./dispatch.ts"
import type { Dispatcher } from "./Dispatcher.ts"
import { undeclaredAsDefects, type Failure } from "./failures.ts"
import type { CallHooks, GateRequest } from "./hooks.ts"
import { underOwnKey } from "./keys.ts"
import { withoutCall } from "./lifetimes.ts"
import { asOuterCall, cannotRehearse, Enclosure, rolledBack } from "./nesting.ts"
import { complete, findIntent, requireNoTransaction } from "./outside.ts"
import { hasOwnClient, letOthersGo } from "./ownClient.ts"
import { pipeline } from "./pipeline.ts"
import { unseal } from "./previews.ts"
import { transact } from "./transaction.ts"

const noTransaction: Transactions = { transact: (effect) => effect }

/** Where the call came from, and what its surface or host adds. */
type Request = Pick<Dispatch, "raw" | "options" | "hooks"> & Partial<Pick<Dispatch, "isRehearsal" | "isAtomic">>

const asCaller = <A, E>({ principal, call }: Caller, effect: Effect.Effect<A, E>) =>
  Effect.updateContext(effect, (context: Context.Context<never>) =>
    context.pipe(Context.add(Principal, principal), Context.add(CallContext, call), Context.add(CurrentOrigin, call))
  )

/** A span costs more than a dispatch, so a call gets one only inside another. */
const traced = <A, E>(context: Context.Context<never>, { call }: Caller, effect: Effect.Effect<A, E>) =>
  Context.getOrUndefined(context, Tracer.ParentSpan)?.sampled
    ? Effect.useSpan(`dispatch ${call.action}`, { attributes: { "spec.transport": call.transport } }, (span) =>
        Effect.withParentSpan(effect, span, { captureStackTrace: false })
      )
    : effect

/** Binds a spec to the services that its Layer was given. */
export const makeDispatcher: (
  draft: Draft,
  signature: Signature,
  definition: SpecDefinition
) => Effect.Effect<Dispatcher, never, Transactor> = Effect.fnUntraced(function* (declared, signature, definition) {
  const isWrite = declared.kind === "service"
  const transactions = isWrite && declared.atomic !== false ? yield* Transactor : noTransaction
  const containment = yield* Containment
  const draft = containment ? contained(declared, transactions, containment) : declared
  const services = Context.omit(...(draft.seeds ?? []))(withoutCall(yield* Effect.context<never>()))
  const isDeclared = (error: Failure) => isExpected(error, definition.errors)

  /** Begins a call, with the spec's services over the caller's. */
  const enter = <A, E>(
    options: DispatchOptions,
    use: (caller: Caller, context: Context.Context<never>) => Effect.Effect<A, E>
  ): Effect.Effect<A, E> =>
    Effect.contextWith((outer: Context.Context<never>) => {
      const context = Context.merge(outer, services)
      return Effect.setContext(use(newCaller(context, draft.name, options.call), context), context)
    })

  /** Runs some steps as this caller. What they fail with is a defect, unless the spec declares it. */
  const run = <A>(
    caller: Caller,
    context: Context.Context<never>,
    { raw, options, hooks, isRehearsal = false, isAtomic }: Request,
    steps: (call: Dispatch) => Effect.Effect<A, Failure>
  ): Effect.Effect<A, Failure> => {
    const [security, enclosure] = [Context.get(context, Security), Context.get(context, Enclosure)]
    // A host's gate and cache may wait for others, so a read holds no transaction meanwhile.
    isAtomic ??= isWrite ? draft.atomic !== false : security !== undefined && !hooks.gate && !hooks.aroundRead
    const call = {
      draft,
      signature,
      transactions,
      security,
      enclosure,
      isAtomic,
      isRehearsal,
      caller,
      raw,
      options,
      hooks
    }
    return Effect.catchCause(asCaller(caller, steps(call)), (cause) =>
      Effect.failCause(undeclaredAsDefects(cause, isDeclared))
    )
  }

  const write = (call: Dispatch) => {
    if (call.enclosure?.isRehearsal && call.enclosure.connection !== transactions.connection)
      return cannotRehearse(draft.name)
    const ready = draft.outside && !call.isRehearsal ? requireNoTransaction(call) : Effect.void
    const { principal, call: own } = call.caller
    const steps = Effect.ensuring(pipeline(call), letOthersGo(call))
    return Effect.andThen(ready, writing(principal, asOuterCall(own.idempotencyKey, steps)))
  }

  const perform = (caller: Caller, context: Context.Context<never>, request: Request) =>
    traced(
      context,
      caller,
      isWrite
        ? underOwnKey({ ...request, draft, caller }, (keyed) => run(keyed, context, request, write))
        : run(caller, context, request, pipeline)
    )

  const dispatchAudited: Dispatcher["dispatchAudited"] = (raw, options, check = () => Effect.void) =>
    enter(options, (caller, context) => {
      if (!definition.audited) return perform(caller, context, { raw, options, hooks: {} })
      const dispatch = (hooks: CallHooks) => {
        const beforeCommit = (output: Schema.JsonObject) =>
          Effect.andThen(check(output), hooks.beforeCommit?.(output) ?? Effect.void)
        return perform(caller, context, { raw, options, hooks: { ...hooks, beforeCommit } })
      }
      return Context.get(context, Enclosure)?.isRehearsal
        ? dispatch({})
        : Context.get(context, Gatekeeper)({ ...caller, definition, arguments: raw, dispatch })
    })

  const rehearse: Dispatcher["rehearse"] = Effect.fnUntraced(function* (
    raw,
    options,
    runsService = definition.previews
  ) {
    let [request, changes]: [GateRequest?, ReadonlyArray<KeptChange>?] = []
    const hooks: CallHooks = {
      gate: (asked) => Effect.sync(() => ((request = asked), runsService)),
      onChanges: (seen) => Effect.sync(() => void (changes = seen))
    }
    const output = yield* rolledBack(
      draft.name,
      transactions,
      enter(options, (caller, context) => perform(caller, context, { raw, options, hooks, isRehearsal: true }))
    ).pipe(
      Effect.catchIf(
        (error) => error instanceof ApprovalRequired && request !== undefined && !runsService,
        () => Effect.undefined
      )
    )
    return { request: request!, changes: changes ?? [], output }
  })

  /** Some steps by themselves, for a host that needs less than a whole call. */
  const only = <A>(raw: unknown, options: DispatchOptions, steps: (call: Dispatch) => Effect.Effect<A, Failure>) =>
    enter(options, (caller, context) => run(caller, context, { raw, options, hooks: {}, isAtomic: false }, steps))

  const completeIntent = Effect.fnUntraced(function* (call: Dispatch) {
    if (!draft.outside) throw new DeclarationError(draft.name, "it has no intents; declare it with .outside().")
    yield* requireNoTransaction(call)
    const intent = yield* transact(call, findIntent(call))
    yield* intent === undefined ? new NotFound() : complete(call, intent, () => Effect.void)
  })

  const objection: Dispatcher["objection"] = (args, fixed, origin) =>
    only(args, { call: origin, serverArguments: asFixed(args, fixed, !!draft.bulk) }, (call) =>
      withArguments(call, (decoded) => Effect.flatMap(authorize(call, decoded), (permitted) => admit(call, permitted)))
    ).pipe(
      Effect.match({ onSuccess: () => undefined, onFailure: (error) => fromError(error, definition.errors).error })
    )

  /** For what an approver or overseer asks of the spec, outside any call of it. */
  const asApprover = <A, E>(use: (caller: Caller) => Effect.Effect<A, E>) =>
    Effect.orDie(
      enter({}, (caller, context) => asCaller(caller, securing(Context.get(context, Security), caller)(use(caller))))
    )

  const { approval } = draft
  return {
    dispatch: (raw, options, hooks) =>
      enter(options, (caller, context) => perform(caller, context, { raw, options, hooks })),
    dispatchAudited,
    decode: (raw, options) => only(raw, options, (call) => withArguments(call, ({ json }) => json)),
    authorize: (raw, options) =>
      only(raw, options, (call) => withArguments(call, (decoded) => Effect.asVoid(authorize(call, decoded)))),
    rehearse,
    completeIntent: (idempotencyKey) => only({}, { call: { idempotencyKey } }, completeIntent),
    mayApprove: approval ? asApprover((caller) => passes(approval.by, caller)) : Effect.succeed(false),
    revise: (...args) => Effect.provideContext(signature.input.revise(...args), services),
    objection,
    unseal: (sealed) => asApprover(() => unseal(draft, signature, sealed)),
    redact: (output) => asApprover(() => signature.output.redact(output)),
    transactions,
    rollsBack: () => transactions.connection !== undefined && !hasOwnClient(draft)
  }
})
