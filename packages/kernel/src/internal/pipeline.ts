import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import type * as Schema from "effect/Schema"
import type { Caller } from "../CallContext.ts"
import { CallJournal } from "../CallJournal.ts"
import type { CursorSource } from "../CursorPage.ts"
import { ApprovalRequired, ServiceValidationError } from "../Errors.ts"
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

/** As `Struct.pick`, which takes several times as long. */
const pick = (args: Args, names: ReadonlyArray<string>): Args => {
  const picked: Record<string, unknown> = {}
  for (const name of names) if (Object.hasOwn(args, name)) picked[name] = args[name]
  return picked
}

const secured = <A>({ secure }: Call, stage: () => Stage<A>): Stage<A> =>
  secure === asItIs ? stage() : secure(Effect.suspend(stage))

/**
 * Dispatch. Every surface enters at the top of the function that this returns.
 *
 * A stage starts its work when it is called, and the next follows at once unless it has to wait. So one that is handed
 * to a transaction or a host, to be run later or again, is suspended first.
 */
export const makePipeline = (
  draft: Draft,
  signature: Signature,
  transactions: Transactions
): ((raw: unknown, caller: Caller, options: Options) => Stage<unknown>) => {
  const { input, output, presenter, readNames, shapeNames, maxLimit } = signature
  const isAtomic = draft.kind === "service" && draft.atomic !== false
  const hasOnlyReads = draft.kind !== "list" && shapeNames.length === 0

  /** An error in a bulk call says which item it came from. */
  const at = <A>(stage: Stage<A>, index: number) =>
    draft.bulk
      ? Effect.mapError(stage, (error) =>
          isExpected(error, draft.errors ?? []) ? ofItem(error as Error, index) : error
        )
      : stage

  const authorizeItem = ({ principal, call }: Caller, args: Args): Stage<Item> =>
    Effect.mapEager(Checks.authorize(draft, { principal, call, args }), (rowCheck) => ({ args, rowCheck }))

  const authorize = ({ caller, decoded: { value } }: Call): Stage<ReadonlyArray<Item>> =>
    draft.bulk
      ? Effect.forEach(value.items as ReadonlyArray<Args>, (args, index) => at(authorizeItem(caller, args), index))
      : Effect.mapEager(authorizeItem(caller, hasOnlyReads ? { ...value } : pick(value, readNames)), (item) => [item])

  const admit = ({ caller }: Call, { args, rowCheck }: Item): Stage<Subject> =>
    Effect.flatMapEager(draft.lookup ? Checks.found(draft.lookup(args, caller)) : Effect.undefined, (instance) => {
      const subject: Subject = { principal: caller.principal, call: caller.call, args, instance }
      const valid = Effect.flatMapEager(Checks.authorizeRow(rowCheck, instance), () => Checks.validate(draft, subject))
      const ready = Effect.flatMapEager(valid, () => Checks.requirePreconditions(draft, subject))
      return Effect.mapEager(ready, () => subject)
    })

  const askGate = Effect.fnUntraced(function* (call: Call, subjects: ReadonlyArray<Subject>) {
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

  const passGate = (call: Call, subjects: ReadonlyArray<Subject>) =>
    draft.approval || call.gate ? askGate(call, subjects) : Effect.undefined

  const serve = (call: Call, subject: Subject): Stage<unknown> => {
    const { service, refetch } = draft
    return Effect.flatMapEager(service ? settle(service(subject)) : Effect.succeed(subject.instance), (result) => {
      call.served++
      if (draft.outside) return Outside.storedIntent(draft, call.caller)
      return refetch ? secured(call, () => Checks.found(refetch(result, subject))) : Effect.succeed(result)
    })
  }

  const present = (call: Call, rows: ReadonlyArray<unknown>, around: object | undefined): Stage<unknown> => {
    const { caller, decoded, audience = "client", beforeCommit } = call
    const input = { principal: caller.principal, call: caller.call, shapes: pick(decoded.value, shapeNames) }
    const json = secured(call, () =>
      Effect.flatMapEager(presenter.mapRows(rows, input), (items) =>
        output.encode(around ? { ...around, items } : items[0], audience)
      )
    )
    return beforeCommit ? Effect.flatMap(json, (json) => withLoginRole(beforeCommit(json))) : json
  }

  const workOnOne = (call: Call, item: Item): Stage<ReadonlyArray<unknown>> => {
    const admitted = Effect.catchEager(
      secured(call, () => admit(call, item)),
      (error) => (error instanceof ServiceValidationError ? Checks.asOneError([error]) : Effect.fail(error))
    )
    return Effect.flatMapEager(admitted, (subject) =>
      Effect.flatMapEager(passGate(call, [subject]), () => Effect.mapEager(serve(call, subject), (row) => [row]))
    )
  }

  const workOnEach = Effect.fnUntraced(function* (call: Call, items: ReadonlyArray<Item>) {
    const admissions = items.map((item, index) =>
      at(
        Effect.suspend(() => admit(call, item)),
        index
      )
    )
    const subjects = yield* call.secure(Checks.gatherIssues(admissions))
    const approved = yield* passGate(call, subjects)
    const watching = (call.onPreview || call.onChanges) && watch(draft, signature, call)
    const rows: Array<unknown> = []
    for (let index = 0; index < items.length; index++) {
      // An earlier item may have changed a later one's row, so that is checked afresh.
      const subject = index === 0 ? subjects[0]! : yield* admissions[index]!
      if (index > 0 && !approved && (yield* Checks.approverNeeded(draft, call.caller, [subject])))
        return yield* new ApprovalRequired()
      const served = Effect.suspend(() => serve(call, subject))
      rows.push(yield* at(watching ? watching.item(subject, served) : served, index))
    }
    if (watching) yield* watching.finish(rows)
    return rows
  })

  /** Everything from the lookup to the service. It gives the rows to present. */
  const work = (call: Call, items: ReadonlyArray<Item>) =>
    draft.bulk || call.onPreview || call.onChanges ? workOnEach(call, items) : workOnOne(call, items[0]!)

  const act = (call: Call, items: ReadonlyArray<Item>) =>
    Effect.flatMapEager(work(call, items), (rows) => present(call, rows, draft.bulk ? {} : undefined))

  const takePage = Effect.fnUntraced(function* (call: Call, { args, rowCheck }: Item) {
    const source = yield* settle(draft.lookup!(args, call.caller)) as Stage<
      PageSource<unknown, unknown> & CursorSource<unknown, unknown>
    >
    const asked: PageRequest & { readonly cursor?: string } = call.decoded.value
    const ordering = asked.ordering?.length ? asked.ordering : draft.defaultOrdering
    const request = { page: asked.page, cursor: asked.cursor, limit: asked.limit, ordering }
    const largest = Math.min(maxLimit, call.maxLimit ?? maxLimit)
    const page =
      draft.paging === "cursor"
        ? yield* pageAtCursor({ name: draft.name, readNames }, call, source, request, largest)
        : yield* paginateOutput(source, request, largest)
    yield* Checks.authorizePage(draft, rowCheck, page.items)
    return page
  })

  const list = (call: Call, item: Item) =>
    Effect.flatMap(call.secure(takePage(call, item)), (page) =>
      Effect.flatMapEager(passGate(call, []), () => present(call, page.items, page))
    )

  const read = (call: Call, items: ReadonlyArray<Item>) =>
    draft.kind === "list" ? list(call, items[0]!) : act(call, items)

  const select = (call: Call, items: ReadonlyArray<Item>): Stage<unknown> => {
    const { aroundRead, beforeCommit, decoded } = call
    if (!aroundRead || items[0]!.rowCheck !== Checks.anyRow) return read(call, items)
    const request = { arguments: decoded.json, fixed: decoded.fixed, needs: undefined }
    const reading = Effect.suspend(() => read({ ...call, beforeCommit: undefined }, items))
    const json = aroundRead(request, reading as never) as Stage<Schema.JsonObject>
    return beforeCommit ? Effect.flatMap(json, beforeCommit) : json
  }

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

  const authorized = (call: Call, next: (call: Call, items: ReadonlyArray<Item>) => Stage<unknown>) =>
    Effect.flatMapEager(
      secured(call, () => authorize(call)),
      (items) => next(call, items)
    )

  const perform = (call: Call, security: Security | undefined): Stage<unknown> => {
    const { caller, answer } = call
    if (answer) return authorized(call, () => answer)
    const within = security ? { ...call, secure: asItIs } : call
    // A host's gate and cache may wait for others, so they get no selector's transaction to hold meanwhile.
    if (draft.kind !== "service")
      return call.gate || call.aroundRead ? authorized(call, select) : secured(call, () => authorized(within, select))
    const transact = security && isAtomic ? securing({ ...security, transactions }, caller) : transactions.transact
    const write = (stage: () => Stage<unknown>) => writing(caller.principal, transact(Effect.suspend(stage)))
    if (draft.outside && !call.isRehearsed) return writing(caller.principal, callOutside(within, transact))
    if (security && isAtomic) return write(() => authorized(within, act))
    return authorized(call, (call, items) => write(() => act(call, items)))
  }

  const dispatch = (raw: unknown, caller: Caller, options: Options, security: Security | undefined) => {
    // Bound values mostly come from the principal, so without one the cure is to sign in.
    const isBound = draft.serverArguments?.bound || options.serverArguments?.bound
    return Effect.flatMapEager(isBound ? Checks.requireSignIn(draft, caller) : Effect.void, () => {
      const server = serverArgumentsOf(draft, caller, options.serverArguments)
      return Effect.flatMap(input.decode(raw, server), (decoded) => {
        const start = (caller: Caller) =>
          perform({ caller, decoded, secure: securing(security, caller), served: 0, ...options }, security)
        if (!draft.outside && !input.hasSecrets) return start(caller)
        const later = (caller: Caller) => Effect.suspend(() => start(caller))
        const performed = draft.outside ? Outside.underIntentKey(draft, caller, raw, later) : later(caller)
        return input.conceal(performed, raw, server)
      })
    })
  }

  // The journal is looked for here, where the services of the spec's own Layer are in reach too.
  return (raw, caller, options) =>
    Effect.withFiber((fiber) => {
      const rehearsing = draft.kind === "service" && fiber.getRef(Rehearsing)
      if (rehearsing && rehearsing !== transactions.connection) return cannotRehearse(draft.name)
      const { recordAs } = options
      if (rehearsing || !recordAs) return dispatch(raw, caller, options, fiber.getRef(Security))
      return fiber.getRef(CallJournal)(
        { arguments: raw, key: undefined, isDirect: true, ...caller, ...recordAs },
        (host) =>
          Security.use((security) => dispatch(raw, caller, joined(host, options), security)) as Effect.Effect<
            Schema.JsonObject,
            unknown
          >
      )
    })
}
