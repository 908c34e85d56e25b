import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import type * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import { ArgumentLimits } from "../ArgumentLimits.ts"
import type { Decoded } from "../Arguments.ts"
import type { Caller } from "../CallContext.ts"
import { CallJournal } from "../CallJournal.ts"
import { ApprovalRequired } from "../Errors.ts"
import { writing } from "../Freshness.ts"
import { type PageRequest, type PageSource, paginateOutput } from "../OutputPage.ts"
import { isExpected } from "../Refusal.ts"
import type { ServerArguments } from "../ServerArguments.ts"
import type { DispatchHost, DispatchOptions } from "../Spec.ts"
import type { Transactions } from "../Transactor.ts"
import { ofItem } from "./bulk.ts"
import * as Checks from "./checks.ts"
import type { Args, Draft, Stage, Subject } from "./draft.ts"
import { settle } from "./outcome.ts"
import type { Signature } from "./signature.ts"

/** A mount's server arguments, with the spec's own on top. */
export const serverArgumentsOf = (
  draft: Draft,
  caller?: Caller,
  mount?: ServerArguments
): ServerArguments | undefined => {
  if (!draft.serverArguments) return mount
  const { bound = {}, withheld = [] } = draft.serverArguments
  return {
    bound: { ...mount?.bound, ...Record.map(bound, (value) => caller && value(caller)) },
    withheld: [...(mount?.withheld ?? []), ...withheld]
  }
}

/** One call on its way. */
interface Call extends DispatchOptions<unknown> {
  readonly caller: Caller
  readonly decoded: Decoded<Args>
  /** How many of its items the service has finished. */
  served: number
}

/** The arguments for one row, with the part of the permissions that is still to be asked. */
interface Item {
  readonly args: Args
  readonly rowCheck: Checks.RowCheck
}

/** A journal's hooks, and then those of the call's own options, which have the last word. */
const joined = (
  journal: DispatchHost<Schema.JsonObject>,
  options: DispatchOptions<unknown>
): DispatchOptions<unknown> => {
  const both = <I, A>(first?: (input: I) => Effect.Effect<A>, last?: (input: I) => Effect.Effect<A>) =>
    first && last ? (input: I) => Effect.andThen(first(input), last(input)) : (last ?? first)
  return {
    ...options,
    gate: both(journal.gate, options.gate),
    beforeCommit: both<Schema.JsonObject, unknown>(journal.beforeCommit, options.beforeCommit)
  }
}

/** Dispatch. Every surface enters at the top of the function that this returns. */
export const makePipeline = (
  draft: Draft,
  { input, output, presenter, readNames, shapeNames, maxLimit }: Signature,
  { transact }: Transactions
): ((raw: unknown, caller: Caller, options: DispatchOptions<unknown>) => Stage<unknown>) => {
  // A call that is not bulk is a bulk call of one item, without the index.
  const at = <A>(stage: Stage<A>, index: number) =>
    draft.bulk
      ? Effect.mapError(stage, (error) =>
          isExpected(error, draft.errors ?? []) ? ofItem(error as Error, index) : error
        )
      : stage

  const authorize = ({ caller, decoded: { value } }: Call): Stage<ReadonlyArray<Item>> =>
    Effect.forEach(draft.bulk ? (value.items as ReadonlyArray<Args>) : [Struct.pick(value, readNames)], (args, index) =>
      at(
        Effect.mapEager(Checks.authorize(draft, { ...caller, args }), (rowCheck) => ({ args, rowCheck })),
        index
      )
    )

  const admit = Effect.fnUntraced(function* ({ caller }: Call, { args, rowCheck }: Item) {
    const instance = draft.lookup && (yield* Checks.found(draft.lookup(args, caller)))
    yield* Checks.authorizeRow(rowCheck, instance)
    const subject: Subject = { ...caller, args, instance }
    yield* Checks.validate(draft, subject, (yield* ArgumentLimits).maxIssues)
    yield* Checks.requirePreconditions(draft, subject)
    return subject
  })

  const passGate = Effect.fnUntraced(function* (call: Call, subjects: ReadonlyArray<Subject>) {
    const { caller, decoded, gate } = call
    const wasServed = () => call.served === subjects.length
    call.served = 0
    const needs = yield* Checks.approverNeeded(draft, caller, subjects)
    const open = gate
      ? yield* gate({ arguments: decoded.json, fixed: decoded.fixed, needs, wasServed })
      : needs === undefined
    if (open !== true) return yield* new ApprovalRequired()
    return needs
  })

  const serve = (call: Call, subject: Subject): Stage<unknown> => {
    const { service = () => Effect.succeed(subject.instance), refetch } = draft
    const result = Effect.tap(
      Effect.suspend(() => service(subject)),
      Effect.sync(() => call.served++)
    )
    return refetch ? Effect.flatMap(result, (value) => Checks.found(refetch(value, subject))) : result
  }

  const present = Effect.fnUntraced(function* (call: Call, rows: ReadonlyArray<unknown>, around: object | undefined) {
    const items = yield* presenter.mapRows(rows, {
      ...call.caller,
      shapes: Struct.pick(call.decoded.value, shapeNames)
    })
    const json = yield* output.encode(around ? { ...around, items } : items[0], call.audience ?? "client")
    return call.beforeCommit ? yield* call.beforeCommit(json) : json
  })

  const act = Effect.fnUntraced(function* (call: Call, items: ReadonlyArray<Item>) {
    const admissions = items.map((item, index) => at(admit(call, item), index))
    const subjects = yield* Checks.gatherIssues(admissions, (yield* ArgumentLimits).maxIssues)
    const approved = yield* passGate(call, subjects)
    const rows = [yield* at(serve(call, subjects[0]!), 0)]
    // An earlier item may have changed a later one's row, so that is checked afresh.
    for (let index = 1; index < items.length; index++) {
      const subject = yield* admissions[index]!
      if (!approved && (yield* Checks.approverNeeded(draft, call.caller, [subject])))
        return yield* new ApprovalRequired()
      rows.push(yield* at(serve(call, subject), index))
    }
    return yield* present(call, rows, draft.bulk ? {} : undefined)
  })

  const list = Effect.fnUntraced(function* (call: Call, { args, rowCheck }: Item) {
    const source = yield* settle(draft.lookup!(args, call.caller)) as Stage<PageSource<unknown, unknown>>
    const asked: PageRequest = call.decoded.value
    const request = { ...asked, ordering: asked.ordering?.length ? asked.ordering : draft.defaultOrdering }
    const page = yield* paginateOutput(source, request, Math.min(maxLimit, call.maxLimit ?? maxLimit))
    yield* Checks.authorizePage(draft, rowCheck, page.items)
    yield* passGate(call, [])
    return yield* present(call, page.items, page)
  })

  const perform = Effect.fnUntraced(function* (call: Call) {
    const items = yield* authorize(call)
    if (call.answer) return yield* call.answer
    if (draft.kind === "service") return yield* writing(call.caller.principal, transact(act(call, items)))
    const read = (call: Call) => (draft.kind === "list" ? list(call, items[0]!) : act(call, items))
    const { aroundRead, beforeCommit, decoded } = call
    if (!aroundRead || items[0]!.rowCheck !== Checks.anyRow) return yield* read(call)
    const request = { arguments: decoded.json, fixed: decoded.fixed, needs: undefined }
    const json = yield* aroundRead(
      request,
      read({ ...call, beforeCommit: undefined }) as never
    ) as Stage<Schema.JsonObject>
    return beforeCommit ? yield* beforeCommit(json) : json
  })

  const dispatch = Effect.fnUntraced(function* (raw: unknown, caller: Caller, options: DispatchOptions<unknown>) {
    // Bound values mostly come from the principal, so without one the cure is to sign in.
    if (draft.serverArguments?.bound || options.serverArguments?.bound) yield* Checks.requireSignIn(draft, caller)
    const server = serverArgumentsOf(draft, caller, options.serverArguments)
    const call: Call = { ...options, caller, decoded: yield* input.decode(raw, server), served: 0 }
    return yield* input.conceal(perform(call), raw, server)
  })

  // The journal is looked for here, where the services of the spec's own Layer are in reach too.
  return (raw, caller, { recordAs, ...options }) =>
    recordAs
      ? Effect.flatMap(CallJournal, (journal) =>
          journal(
            { ...caller, ...recordAs, arguments: raw, key: undefined, isDirect: true },
            (host) => dispatch(raw, caller, joined(host, options)) as Effect.Effect<Schema.JsonObject, unknown>
          )
        )
      : dispatch(raw, caller, options)
}
