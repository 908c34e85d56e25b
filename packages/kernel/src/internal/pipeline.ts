import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import type * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import { ArgumentLimits } from "../ArgumentLimits.ts"
import type { Caller } from "../CallContext.ts"
import { CallJournal } from "../CallJournal.ts"
import type { CursorSource } from "../CursorPage.ts"
import { ApprovalRequired } from "../Errors.ts"
import { writing } from "../Freshness.ts"
import { type PageRequest, type PageSource, paginateOutput } from "../OutputPage.ts"
import { isExpected } from "../Refusal.ts"
import { withLoginRole } from "../RowSecurity.ts"
import type { ServerArguments } from "../ServerArguments.ts"
import type { DispatchHost, DispatchOptions } from "../Spec.ts"
import type { Transactions } from "../Transactor.ts"
import { ofItem } from "./bulk.ts"
import * as Checks from "./checks.ts"
import { pageAtCursor } from "./cursors.ts"
import type { Args, Call, Draft, Options, Stage, Subject } from "./draft.ts"
import { settle } from "./outcome.ts"
import * as Outside from "./outside.ts"
import { watch } from "./previews.ts"
import { cannotRehearse, Rehearsing } from "./rehearsing.ts"
import { type Around, asItIs, Security, securing } from "./security.ts"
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
  signature: Signature,
  transactions: Transactions
): ((raw: unknown, caller: Caller, options: Options) => Stage<unknown>) => {
  const { input, output, presenter, readNames, shapeNames, maxLimit } = signature
  const isAtomic = draft.kind === "service" && draft.atomic !== false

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
    const needs = draft.approval && (yield* call.secure(Checks.approverNeeded(draft, caller, subjects)))
    const open = gate
      ? yield* withLoginRole(gate({ arguments: decoded.json, fixed: decoded.fixed, needs, wasServed }))
      : needs === undefined
    if (open !== true) return yield* new ApprovalRequired()
    return needs
  })

  const serve = (call: Call, subject: Subject): Stage<unknown> => {
    const { service = () => Effect.succeed(subject.instance), refetch } = draft
    const result = Effect.tap(
      Effect.suspend(() => settle(service(subject))),
      Effect.sync(() => call.served++)
    )
    if (draft.outside) return Effect.andThen(result, Outside.storedIntent(draft, call.caller))
    if (!refetch) return result
    return Effect.flatMap(result, (value) => call.secure(Effect.suspend(() => Checks.found(refetch(value, subject)))))
  }

  const present = (call: Call, rows: ReadonlyArray<unknown>, around: object | undefined): Stage<unknown> => {
    const { caller, decoded, audience = "client", beforeCommit } = call
    const json = call.secure(
      Effect.flatMap(
        Effect.suspend(() => presenter.mapRows(rows, { ...caller, shapes: Struct.pick(decoded.value, shapeNames) })),
        (items) => output.encode(around ? { ...around, items } : items[0], audience)
      )
    )
    return beforeCommit ? Effect.flatMap(json, (json) => withLoginRole(beforeCommit(json))) : json
  }

  /** Everything from the lookup to the service. It gives the rows to present. */
  const work = Effect.fnUntraced(function* (call: Call, items: ReadonlyArray<Item>) {
    const admissions = items.map((item, index) => at(admit(call, item), index))
    const subjects = yield* call.secure(Checks.gatherIssues(admissions, (yield* ArgumentLimits).maxIssues))
    const approved = yield* passGate(call, subjects)
    const watching = (call.onPreview || call.onChanges) && watch(draft, signature, call)
    const rows: Array<unknown> = []
    for (let index = 0; index < items.length; index++) {
      // An earlier item may have changed a later one's row, so that is checked afresh.
      const subject = index === 0 ? subjects[0]! : yield* admissions[index]!
      if (index > 0 && !approved && (yield* Checks.approverNeeded(draft, call.caller, [subject])))
        return yield* new ApprovalRequired()
      const served = serve(call, subject)
      rows.push(yield* at(watching ? watching.item(subject, served) : served, index))
    }
    if (watching) yield* watching.finish(rows)
    return rows
  })

  const act = (call: Call, items: ReadonlyArray<Item>) =>
    Effect.flatMap(work(call, items), (rows) => present(call, rows, draft.bulk ? {} : undefined))

  const takePage = Effect.fnUntraced(function* (call: Call, { args, rowCheck }: Item) {
    const source = yield* settle(draft.lookup!(args, call.caller)) as Stage<
      PageSource<unknown, unknown> & CursorSource<unknown, unknown>
    >
    const asked: PageRequest = call.decoded.value
    const request = { ...asked, ordering: asked.ordering?.length ? asked.ordering : draft.defaultOrdering }
    const largest = Math.min(maxLimit, call.maxLimit ?? maxLimit)
    const page =
      draft.paging === "cursor"
        ? yield* pageAtCursor({ name: draft.name, readNames }, call, source, request, largest)
        : yield* paginateOutput(source, request, largest)
    yield* Checks.authorizePage(draft, rowCheck, page.items)
    return page
  })

  const list = Effect.fnUntraced(function* (call: Call, item: Item) {
    const page = yield* call.secure(takePage(call, item))
    yield* passGate(call, [])
    return yield* present(call, page.items, page)
  })

  const select = Effect.fnUntraced(function* (call: Call, items: ReadonlyArray<Item>) {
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

  /** Commits an intent, unless an earlier try has: that one passed the checks and used up the approval. */
  const callOutside = Effect.fnUntraced(function* (call: Call, transact: Around) {
    yield* Outside.requireNoTransaction(draft, transactions)
    const intend = Effect.gen(function* () {
      const items = yield* authorize(call)
      return (yield* Outside.findIntent(draft, call.caller)) ?? (yield* work(call, items))[0]
    })
    const intent = yield* Effect.uninterruptibleMask((restore) =>
      Effect.tap(transact(restore(intend)), call.onIntent ?? Effect.void)
    )
    return yield* Outside.complete(draft, call.caller, transact, intent, (row) => present(call, [row], undefined))
  })

  const perform = (call: Call, security: Security | undefined): Stage<unknown> => {
    const { caller, secure, answer } = call
    const authorized = (call: Call, next: (call: Call, items: ReadonlyArray<Item>) => Stage<unknown>) =>
      Effect.flatMap(call.secure(Effect.suspend(() => authorize(call))), (items) => next(call, items))
    if (answer) return authorized(call, () => answer)
    const within = security ? { ...call, secure: asItIs } : call
    // A host's gate and cache may wait for others, so they get no selector's transaction to hold meanwhile.
    if (draft.kind !== "service")
      return call.gate || call.aroundRead ? authorized(call, select) : secure(authorized(within, select))
    const transact = security && isAtomic ? securing({ ...security, transactions }, caller) : transactions.transact
    if (draft.outside && !call.isRehearsed) return writing(caller.principal, callOutside(within, transact))
    if (security && isAtomic) return writing(caller.principal, transact(authorized(within, act)))
    return authorized(call, (call, items) => writing(caller.principal, transact(act(call, items))))
  }

  const dispatch = Effect.fnUntraced(function* (raw: unknown, caller: Caller, options: Options) {
    // Bound values mostly come from the principal, so without one the cure is to sign in.
    if (draft.serverArguments?.bound || options.serverArguments?.bound) yield* Checks.requireSignIn(draft, caller)
    const server = serverArgumentsOf(draft, caller, options.serverArguments)
    const [security, decoded] = [yield* Security, yield* input.decode(raw, server)]
    const start = (caller: Caller) =>
      perform({ ...options, caller, decoded, secure: securing(security, caller), served: 0 }, security)
    const performed = draft.outside ? Outside.underIntentKey(draft, caller, raw, start) : start(caller)
    return yield* input.conceal(performed, raw, server)
  })

  // The journal is looked for here, where the services of the spec's own Layer are in reach too.
  return (raw, caller, { recordAs, ...options }) =>
    Effect.withFiber((fiber) => {
      const rehearsing = draft.kind === "service" && fiber.getRef(Rehearsing)
      if (rehearsing && rehearsing !== transactions.connection) return cannotRehearse(draft.name)
      if (rehearsing || !recordAs) return dispatch(raw, caller, options)
      return fiber.getRef(CallJournal)(
        { ...caller, ...recordAs, arguments: raw, key: undefined, isDirect: true },
        (host) => dispatch(raw, caller, joined(host, options)) as Effect.Effect<Schema.JsonObject, unknown>
      )
    })
}
