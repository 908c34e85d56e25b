import * as Effect from "effect/Effect"
import { RunError } from "effect-spec-agents/agent"
import type { RunInfo } from "effect-spec-agents/tools"
import { invoke, type Outcome } from "#kernel"

/** `true` or `undefined` lets the text pass. `false` refuses it, and so does a reason, which the user is told. */
export type TextCheck<R> = (text: string, run: RunInfo) => Outcome<boolean | string | undefined, RunError, R>

/** Why the check refuses the text, if it does. */
export const reasonAgainst = <R>(
  check: TextCheck<R> | undefined,
  text: string,
  run: RunInfo,
  otherwise: string
): Effect.Effect<string | undefined, RunError, R> =>
  Effect.map(
    invoke(() => check?.(text, run), RunError),
    (verdict) => (verdict === true || verdict === undefined ? undefined : verdict || otherwise)
  )
