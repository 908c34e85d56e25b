import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { DeclarationError } from "../../Errors.ts"
import type { AnySpec } from "../../Spec.ts"
import type { SpecDefinition } from "../../SpecDefinition.ts"
import type { Dispatcher } from "../dispatch/Dispatcher.ts"
import type { NamedSpec } from "./servedSpecs.ts"

/** What it takes to decide the approvals of a spec that a mount serves. */
export interface ApprovableSpec
  extends
    Pick<Dispatcher, "mayApprove" | "revise" | "objection" | "unseal">,
    Pick<SpecDefinition, "mask" | "hasSecrets"> {
  readonly name: string
}

/** Where mounts enter their specs that have an approval, for as long as they are open. A store provides one and reads it. */
export const ApprovableSpecs: Context.Reference<Set<ApprovableSpec> | undefined> = Context.Reference<
  Set<ApprovableSpec> | undefined
>("effect-spec-agents/ApprovableSpecs", { defaultValue: () => undefined })

const mountsOf = new WeakMap<object, Set<ReadonlyMap<string, SpecDefinition>>>()

/** A store knows a write's approvals and keys by its name, so while a mount is open that name means one spec. */
const claimNames = (store: object, specs: ReadonlyArray<AnySpec>): Effect.Effect<void, never, Scope> =>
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

const approvable = ({ name, spec }: NamedSpec, dispatcher: Effect.Effect<Dispatcher>): ApprovableSpec => ({
  name,
  mask: spec.definition.mask,
  hasSecrets: spec.definition.hasSecrets,
  mayApprove: Effect.flatMap(dispatcher, ({ mayApprove }) => mayApprove),
  revise: (...args) => Effect.flatMap(dispatcher, ({ revise }) => revise(...args)),
  objection: (...args) => Effect.flatMap(dispatcher, ({ objection }) => objection(...args)),
  unseal: (sealed) => Effect.flatMap(dispatcher, ({ unseal }) => unseal(sealed))
})

/** Makes a mount's specs known to the store, if there is one, for as long as the mount is open. */
export const enrol: (
  named: ReadonlyArray<NamedSpec>,
  dispatcherOf: (entry: NamedSpec) => Effect.Effect<Dispatcher>
) => Effect.Effect<void, never, Scope> = Effect.fnUntraced(function* (named, dispatcherOf) {
  const approvables = yield* ApprovableSpecs
  if (!approvables) return
  yield* claimNames(
    approvables,
    named.map(({ spec }) => spec)
  )
  const own = named
    .filter(({ spec }) => spec.definition.approval !== undefined)
    .map((entry) => approvable(entry, dispatcherOf(entry)))
  for (const spec of own) approvables.add(spec)
  yield* Effect.addFinalizer(() => Effect.sync(() => own.forEach((spec) => approvables.delete(spec))))
})
