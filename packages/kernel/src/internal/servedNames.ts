import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { DeclarationError } from "../Errors.ts"
import type { AnySpec, SpecDefinition } from "../Spec.ts"

const mountsOf = new WeakMap<object, Set<ReadonlyMap<string, SpecDefinition>>>()

/** A store knows a write's approvals and keys by its name, so while a mount is open that name means one spec. */
export const claimNames = (store: object, specs: ReadonlyArray<AnySpec>): Effect.Effect<void, never, Scope> =>
  Effect.suspend(() => {
    const mounts = mountsOf.get(store) ?? mountsOf.set(store, new Set()).get(store)!
    const writes = specs.map(({ definition }) => definition).filter(({ kind }) => kind === "service")
    const clash = writes.find((own) => [...mounts].some((other) => (other.get(own.name) ?? own) !== own))
    if (clash) {
      throw new DeclarationError(
        clash.name,
        "another spec of this name is served on the same store, and would share its approvals and keys; rename one."
      )
    }
    const own = new Map(writes.map((definition) => [definition.name, definition]))
    mounts.add(own)
    return Effect.addFinalizer(() => Effect.sync(() => mounts.delete(own)))
  })
