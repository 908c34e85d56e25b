import * as Data from "effect/Data"
import { type AnySpec, NotFound, Refusal } from "effect-spec-agents"
import { nearestNames } from "#kernel"

/** Why a command ends with another exit code than 0. `error` has the shape that every surface sends. */
export class Failure extends Data.TaggedError("Failure")<{
  readonly exitCode: number
  readonly error: Refusal.Refusal["error"]
}> {}

const exitCodes = new Map([
  ["internal", 1],
  ["invalid_arguments", 3],
  ["too_large", 3],
  ["unauthenticated", 4],
  ["not_permitted", 5],
  ["approval_required", 6],
  ["not_found", 7],
  ["conflict", 8]
])

/** A refusal of the kernel's, or with exit code 9 one of the spec's own. */
export const refused = ({ error }: Refusal.Refusal): Failure =>
  new Failure({ exitCode: exitCodes.get(error.code) ?? 9, error })

export const kernelFailure = (error: unknown): Failure => refused(Refusal.fromError(error))

export const unknownSpec = (specs: ReadonlyArray<AnySpec>, name: string): Failure => {
  const nearest = nearestNames(
    name,
    specs.map(({ definition }) => definition.name),
    3
  )
  const hint = nearest.length > 0 ? ` The nearest are ${nearest.join(", ")}.` : ""
  return kernelFailure(new NotFound({ message: `There is no "${name}".${hint}` }))
}

export const usageFailure = (message: string): Failure =>
  new Failure({ exitCode: 2, error: { code: "usage", message } })

/** The app could not be loaded or started, or lacks what the command needs. */
export const appFailure = (message: string): Failure =>
  new Failure({ exitCode: 10, error: { code: "app_unavailable", message } })

export const runFailure = (error: Refusal.Refusal["error"]): Failure => new Failure({ exitCode: 11, error })
