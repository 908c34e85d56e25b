import * as Effect from "effect/Effect"

/** An Effect of dispatch's own, whose types the builder has checked. */
export type Task<A> = Effect.Effect<A, unknown>

/** What a stage has left to do: nothing, or to wait or to refuse. */
export type Rest = Task<unknown> | undefined

/**
 * One step of dispatch. It starts when it is called and leaves its result in the state. Most steps of most calls need
 * not wait, and to make an Effect of each would cost more than their work.
 */
export type Stage<State> = (state: State) => Rest

/** One stage after another. Those that a spec lacks are left out. */
export const inOrder = <State>(...given: ReadonlyArray<Stage<State> | undefined>): Stage<State> => {
  const stages = given.filter((stage) => stage !== undefined)
  const all = (state: State, start = 0): Rest => {
    for (let index = start; index < stages.length; index++) {
      const rest = stages[index]!(state)
      if (rest) return resume(rest, state, index + 1)
    }
  }
  // Apart from the loop, where a closure would cost an allocation for each stage.
  const resume = (rest: Task<unknown>, state: State, next: number): Rest =>
    next === stages.length ? rest : Effect.flatMap(rest, () => all(state, next) ?? Effect.void)
  return stages.length === 1 ? stages[0]! : all
}

/** The stage as an Effect, which a transaction or a host may run later, or again. */
export const later = <State>(stage: Stage<State>, state: State): Task<unknown> =>
  Effect.suspend(() => stage(state) ?? Effect.void)
