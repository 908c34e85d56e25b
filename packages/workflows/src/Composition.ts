import * as Effect from "effect/Effect"
import type * as Exit from "effect/Exit"
import type * as Result from "effect/Result"
import { nthOf } from "./internal/branch.ts"
import { call, entryOf, makeAllowance, parked } from "./internal/frame.ts"
import { asBranch, giveUp, inTime, olderThan, tracked } from "./internal/nesting.ts"
import { WorkflowFailed } from "./Errors.ts"
import type { Services, Undeclared, Workflow } from "./Workflow.ts"

// The ways to arrange a workflow's calls.

type AnyEffect = Effect.Effect<unknown, unknown, unknown>
type Results<Branches> = {
  -readonly [At in keyof Branches]: Branches[At] extends Effect.Effect<infer A, infer E, unknown>
    ? Result.Result<A, E>
    : never
}

/**
 * Runs branches at once, and gives each one's `Result` in their order. One that fails or waits stops no other. The
 * budget's `concurrency` says how many of their agents work at a time.
 *
 * ```ts
 * const results = yield* parallel([agent("Argue for it."), agent("Argue against it.")])
 * const answers = results.filter(Result.isSuccess).map(({ success }) => success)
 * ```
 */
export const parallel = <const Branches extends ReadonlyArray<AnyEffect>>(
  branches: Branches
): NoInfer<Effect.Effect<Results<Branches>, never, Effect.Services<Branches[number]> | Services>> =>
  call(
    Effect.fnUntraced(function* (site) {
      const outcomes = yield* Effect.forEach(
        branches,
        (branch, at) =>
          asBranch(Effect.result(branch), { ...site, path: [...site.path, at], position: nthOf(site.position, at) }),
        { concurrency: "unbounded" }
      )
      const ended = outcomes.filter((outcome) => outcome !== parked)
      // A defect does not wait for anyone's answer.
      const results = yield* Effect.all(ended)
      return ended.length < outcomes.length ? parked : results
    })
  ) as Effect.Effect<never, never, Services>

type Stage<In, Item, A, E, R> = (previous: In, item: Item) => Effect.Effect<A, E, R>
type Piped<A, E, R> = NoInfer<Effect.Effect<Array<Result.Result<A, E>>, never, R | Services>>

/** Takes each item through the stages, and gives each one's `Result`. No item waits for another between two stages. */
export const pipeline: {
  <I, A, E, R>(items: Iterable<I>, a: Stage<I, I, A, E, R>): Piped<A, E, R>
  <I, A, E, R, B, E2, R2>(
    items: Iterable<I>,
    a: Stage<I, I, A, E, R>,
    b: Stage<A, I, B, E2, R2>
  ): Piped<B, E | E2, R | R2>
  <I, A, E, R, B, E2, R2, C, E3, R3>(
    items: Iterable<I>,
    a: Stage<I, I, A, E, R>,
    b: Stage<A, I, B, E2, R2>,
    c: Stage<B, I, C, E3, R3>
  ): Piped<C, E | E2 | E3, R | R2 | R3>
  <I, A, E, R, B, E2, R2, C, E3, R3, D, E4, R4>(
    items: Iterable<I>,
    a: Stage<I, I, A, E, R>,
    b: Stage<A, I, B, E2, R2>,
    c: Stage<B, I, C, E3, R3>,
    d: Stage<C, I, D, E4, R4>
  ): Piped<D, E | E2 | E3 | E4, R | R2 | R3 | R4>
} = (items: Iterable<unknown>, ...stages: ReadonlyArray<Stage<never, never, unknown, unknown, unknown>>) =>
  parallel(
    Array.from(items, (item) =>
      stages.reduce<AnyEffect>(
        (before, stage) => Effect.flatMap(before, (previous) => stage(previous as never, item as never)),
        Effect.succeed(item)
      )
    )
  ) as Effect.Effect<never>

/** Names a part of the workflow, so that those who watch it see its calls together and how long it took. */
export const phase = <A, E, R>(name: string, code: Effect.Effect<A, E, R>): Effect.Effect<A, E, R | Services> =>
  call(
    Effect.fnUntraced(function* (site) {
      const entry = yield* entryOf(site, "phase", name)
      // Two phases of one name may hold different code, so what is inside does not depend on which is met first.
      // One that was renamed keeps its stored name, and with it the ids of its calls.
      const inside = { ...site, path: [...site.path, entry.name], parentId: entry.id }
      return yield* tracked(site, entry, asBranch(code, inside))
    })
  )

const maxDepth = 16

/** Runs another workflow as a part of this execution, under both their budgets. It need not be served itself. */
export const subworkflow = <Args, A, E, R>(
  workflow: Workflow<Args, A, E, R>,
  args: NoInfer<Args>
): Effect.Effect<A, E | Undeclared, R | Services> =>
  call(
    Effect.fnUntraced(function* (site) {
      if (site.allowances.length >= maxDepth) {
        const message = `The workflow "${workflow.name}" is nested ${maxDepth} deep, which is the limit. Use a loop.`
        return yield* new WorkflowFailed({ code: "too_deep", message })
      }
      const { pass } = site
      const found = yield* entryOf(site, "subworkflow", workflow.name, yield* workflow.arguments.toJson(args))
      const entry = pass.entries.has(found.id) ? found : { ...found, revision: workflow.revision }
      const { id, revision = 1, startedAt } = entry
      if (entry.error?.code === "timed_out")
        return yield* Effect.andThen(giveUp(pass, id), new WorkflowFailed(entry.error))
      const tooOld = olderThan(workflow, revision)
      if (tooOld) return yield* pass.block(tooOld)

      const allowance = makeAllowance(pass, workflow, id, startedAt)
      const inside = { ...site, path: [id], parentId: id, allowances: [...site.allowances, allowance] }
      const branch: Effect.Effect<Exit.Exit<A, E | Undeclared> | typeof parked, never, R | Services> = asBranch(
        workflow.run(args, { revision, createdAt: new Date(startedAt) }),
        inside
      )
      // One that ended in time is replayed however late it is.
      const timed = entry.endedAt === undefined ? inTime(branch, pass, allowance) : branch
      return yield* tracked(site, entry, timed, workflow)
    })
  )
