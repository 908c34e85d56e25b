/**
 * In place of a check: anyone may call the spec, signed in or not.
 *
 * ```ts
 * .permissions(Unrestricted)
 * ```
 */
export const Unrestricted: unique symbol = Symbol.for("effect-spec-agents/Unrestricted")
export type Unrestricted = typeof Unrestricted
