import * as Layer from "effect/Layer"
import { DeclarationError } from "./Errors.ts"
import { nearestNames } from "./Nearest.ts"
import { checkClashes } from "./Route.ts"
import type { AnySpec } from "./Spec.ts"

type NameOf<S extends AnySpec> = S["definition"]["name"]

/**
 * An immutable set of specs with distinct names, to give to an agent, HTTP or MCP. Its `layer` provides them all.
 *
 * ```ts
 * const specs = SpecRegistry.make(ListOrders, CancelOrder)
 * ```
 */
export class SpecRegistry<S extends AnySpec> {
  /** In the order they were given. */
  readonly specs: ReadonlyArray<S>
  /** The Layers of all of them. */
  readonly layer: Layer.Layer<S["~types"]["self"], never, S["~types"]["services"]>
  readonly #byName = new Map<string, S>()

  private constructor(specs: ReadonlyArray<S>) {
    for (const spec of specs) {
      if (spec?.definition === undefined) {
        throw new DeclarationError(
          "SpecRegistry",
          "an entry is no finished spec; give it its .permissions(), and a write its .service()."
        )
      }
      const { name } = spec.definition
      if (this.#byName.has(name))
        throw new DeclarationError(name, "the registry has this name twice; rename one spec, or list it once.")
      this.#byName.set(name, spec)
    }
    checkClashes(specs.map((spec) => spec.definition))
    this.specs = Object.freeze([...specs])
    this.layer = Layer.mergeAll(Layer.empty, ...specs.map((spec) => spec.layer)) as never
  }

  static make<const Specs extends ReadonlyArray<AnySpec>>(...specs: Specs): SpecRegistry<Specs[number]> {
    return new SpecRegistry(specs)
  }

  get(name: string): S | undefined {
    return this.#byName.get(name)
  }

  /** The specs of both. One that is in both counts once; two of one name are refused. */
  merge<Other extends AnySpec>(other: SpecRegistry<Other>): SpecRegistry<S | Other> {
    return new SpecRegistry([...new Set([...this.specs, ...other.specs])])
  }

  subset<Name extends NameOf<S>>(
    ...names: ReadonlyArray<Name>
  ): SpecRegistry<Extract<S, { definition: { name: Name } }>> {
    for (const name of names) {
      if (this.#byName.has(name)) continue
      throw new DeclarationError(
        name,
        `the registry has no such spec; the nearest are ${nearestNames(name, this.#byName.keys(), 3).join(", ")}.`
      )
    }
    return new SpecRegistry(this.specs.filter(({ definition }) => names.includes(definition.name as Name))) as never
  }

  byTag(tag: string): SpecRegistry<S> {
    return new SpecRegistry(this.specs.filter(({ definition }) => definition.tags.includes(tag)))
  }
}
