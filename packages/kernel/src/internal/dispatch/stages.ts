import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { CursorSource } from "../../CursorPage.ts"
import { ApprovalRequired, DeclarationError, ServiceValidationError } from "../../Errors.ts"
import { type PageRequest, type PageSource, pageOf } from "../../OutputPage.ts"
import { isExpected } from "../../Refusal.ts"
import { ofItem } from "./bulk.ts"
import { type Call, secure, secured } from "./call.ts"
import * as Checks from "./checks.ts"
import { pageAtCursor } from "./cursors.ts"
import { type Args, type Draft, serverArgumentsOf } from "../declaration/draft.ts"
import { after, type Outcome, type Soon } from "./outcome.ts"
import { storedIntent } from "./outside.ts"
import { watch } from "./previews.ts"
import type { Signature } from "../declaration/signature.ts"
import { later, type Rest, type Stage, type Task } from "./stage.ts"

// The stages of a whole call. Each is compiled once for its spec, and pipeline.ts puts them in order.

/** As `Struct.pick`, which takes several times as long. */
const pick = (args: Args, names: ReadonlyArray<string>): Args => {
  const picked: Record<string, unknown> = {}
  for (const name of names) if (Object.hasOwn(args, name)) picked[name] = args[name]
  return picked
}

/** An error in a bulk call says which item it came from. */
const at = <A>({ bulk, errors = [] }: Draft, index: number, task: Task<A>): Task<A> =>
  bulk ? Effect.mapError(task, (error) => (isExpected(error, errors) ? ofItem(error as Error, index) : error)) : task

const forEachItem = (draft: Draft, { items }: Call, stage: Stage<Checks.Item>) =>
  items.map((item, index) => at(draft, index, later(stage, item)))

export const bindServerArguments =
  (draft: Draft): Stage<Call> =>
  (call) => {
    const mount = call.options.serverArguments
    // Bound values mostly come from the principal, so without one the cure is to sign in.
    const refusal = draft.serverArguments?.bound || mount?.bound ? Checks.requireSignIn(draft, call.caller) : undefined
    if (refusal) return refusal
    call.server = serverArgumentsOf(draft, call.caller, mount)
  }

export const decodeArguments =
  ({ input }: Signature): Stage<Call> =>
  (call) =>
    after(input.read(call.raw, call.settings.limits, call.server), (decoded) => void (call.decoded = decoded))

export const authorize = (draft: Draft, { readNames, shapeNames }: Signature): Stage<Call> => {
  const ask = Checks.authorize(draft)
  const hasOnlyReads = draft.kind !== "list" && shapeNames.length === 0
  return secured((call) => {
    const { caller } = call
    const { value } = call.decoded
    // Copies, so that a stage which takes a key out of its arguments does not hide it from the approver.
    call.items = draft.bulk
      ? (value.items as ReadonlyArray<Args>).map((args) => new Checks.Item(caller, { ...args }))
      : [new Checks.Item(caller, hasOnlyReads ? { ...value } : pick(value, readNames))]
    if (!ask) return
    call.settings.onCheck()
    return draft.bulk ? Effect.all(forEachItem(draft, call, ask), { discard: true }) : ask(call.items[0]!)
  })
}

/** Admits every item before any is served. */
export const forAll = (draft: Draft, admit: Stage<Checks.Item>): Stage<Call> =>
  secured((call) => {
    if (draft.bulk) return Checks.gatherIssues(forEachItem(draft, call, admit))
    const rest = admit(call.items[0]!)
    return (
      rest &&
      Effect.catchIf(
        rest,
        (error) => error instanceof ServiceValidationError,
        (error) => Checks.asOneError([error])
      )
    )
  })

export const passGate = (draft: Draft): Stage<Call> => {
  const ask = Effect.fnUntraced(function* (call: Call) {
    const { caller, decoded } = call
    const { gate } = call.options
    const items = draft.kind === "list" ? [] : call.items
    const wasServed = () => call.served === items.length
    call.served = 0
    const needs = draft.approval && (yield* secure(call, Checks.approverNeeded(draft, caller, items)))
    const isOpen = gate
      ? yield* gate({ arguments: decoded.json, fixed: decoded.fixed, needs, wasServed })
      : needs === undefined
    if (isOpen !== true) return yield* new ApprovalRequired()
    call.isApproved = needs !== undefined
  })
  return (call) => (draft.approval || call.options.gate ? ask(call) : undefined)
}

/** Calls the service and fetches its row again, for each item. A selector's row is the one that it found. */
export const serve = (draft: Draft, signature: Signature, admit: Stage<Checks.Item>): Stage<Call> => {
  const { service, refetch, outside } = draft

  const serveItem = (call: Call, item: Checks.Item, keep: (row: unknown) => undefined): Rest => {
    if (!service) return (call.served++, keep(item.instance))
    const { subject } = item
    return after(service(subject), (result) => {
      call.served++
      if (outside) return Effect.map(storedIntent(draft, call.caller), keep)
      return refetch ? secured(() => Checks.found(refetch(result, subject), keep))(call) : keep(result)
    })
  }

  const serveEach = Effect.fnUntraced(function* (call: Call) {
    const watching = (call.options.onPreview || call.options.onChanges) && watch(draft, signature, call)
    const rows: Array<unknown> = []
    for (const [index, item] of call.items.entries()) {
      if (index > 0) {
        // An earlier item may have changed this one's row, so that is checked afresh.
        yield* at(draft, index, later(admit, item))
        const needs = !call.isApproved && (yield* Checks.approverNeeded(draft, call.caller, [item]))
        if (needs) return yield* new ApprovalRequired()
      }
      const served = Effect.map(
        later(() => serveItem(call, item, (row) => void (rows[index] = row)), call),
        () => rows[index]
      )
      yield* at(draft, index, watching ? watching.item(item.subject, served) : served)
    }
    if (watching) yield* watching.finish(rows)
    call.rows = rows
  })

  return (call) =>
    draft.bulk || call.options.onPreview || call.options.onChanges
      ? serveEach(call)
      : serveItem(call, call.items[0]!, (row) => void (call.rows = [row]))
}

type Source = PageSource<unknown, unknown> & CursorSource<unknown, unknown>

export const takePage = (draft: Draft, { readNames, maxLimit }: Signature): Stage<Call> =>
  secured((call) => {
    const item = call.items[0]!
    const asked: PageRequest & { readonly cursor?: string } = call.decoded.value
    const ordering = asked.ordering?.length ? asked.ordering : draft.defaultOrdering
    const request = { page: asked.page, cursor: asked.cursor, limit: asked.limit, ordering }
    const largest = Math.min(maxLimit, call.options.maxLimit ?? maxLimit)
    const take = (source: Source): Soon<{ readonly items: ReadonlyArray<unknown> }, unknown> => {
      if (Array.isArray(source))
        throw new DeclarationError(draft.name, "its selector gave an array; wrap that in Paging.fromArray.")
      return draft.paging === "cursor"
        ? pageAtCursor({ name: draft.name, readNames }, call, source, request, largest)
        : pageOf(source, request, largest)
    }
    return after(draft.lookup!(item.args, call.caller) as Outcome<Source, unknown>, (source) =>
      after(take(source), (page) => {
        call.page = page
        call.rows = page.items
        return Checks.authorizePage(draft, item, page.items)
      })
    )
  })

const inPage = ({ page }: Call, items: ReadonlyArray<unknown>) =>
  page?.items === items ? page : Object.assign({}, page, { items })

export const present = ({ kind, bulk }: Draft, { presenter, output, shapeNames }: Signature): Stage<Call> => {
  const encode = (call: Call, items: ReadonlyArray<unknown>) => {
    const value = kind === "list" || bulk ? inPage(call, items) : items[0]
    return after(output.encode(value, call.options.audience ?? "client"), (json) => void (call.output = json))
  }
  return secured((call) => {
    // A bare Schema maps nothing.
    if (presenter.mapRows === Effect.succeed) return encode(call, call.rows)
    const input = {
      principal: call.caller.principal,
      call: call.caller.call,
      shapes: pick(call.decoded.value, shapeNames)
    }
    return after(presenter.mapRows(call.rows, input), (items) => encode(call, items))
  })
}

export const beforeCommit: Stage<Call> = (call) =>
  call.options.beforeCommit &&
  Effect.map(
    Effect.suspend(() => call.options.beforeCommit!(call.output as Schema.JsonObject)),
    (output) => (call.output = output)
  )
