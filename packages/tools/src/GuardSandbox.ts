import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import { DeclarationError, type Issue, ServiceValidationError } from "effect-spec-agents"
import type { Guard } from "./GuardCall.ts"
import { type AllowedHosts, Enclosing } from "./GuardHosts.ts"
import type { AllowedPaths } from "./GuardPaths.ts"
import { ToolGuardError } from "./ToolError.ts"

/** Each part is a record by argument name. A name counts at any depth, and covers all that its value holds. */
export interface SandboxOptions {
  readonly paths?: Readonly<Record<string, AllowedPaths>> | undefined
  readonly hosts?: Readonly<Record<string, AllowedHosts>> | undefined
  /** The whole value must match. */
  readonly allow?: Readonly<Record<string, RegExp>> | undefined
  /** No part of the value may match. */
  readonly deny?: Readonly<Record<string, RegExp>> | undefined
}

type Rule = (value: string) => Effect.Effect<unknown, ToolGuardError>

const requiring =
  (holds: (value: string) => boolean, message: string): Rule =>
  (value) =>
    holds(value) ? Effect.void : Effect.fail(new ToolGuardError({ code: "argument_not_allowed", message }))

// With `g` or `y`, a pattern would begin where its last match ended.
const flagsOf = ({ flags }: RegExp) => flags.replace(/[gy]/g, "")

const allowing = (pattern: RegExp): Rule => {
  // `^` and `$` would let any one line pass for the whole under the `m` flag.
  const whole = new RegExp(`(?:${pattern.source})(?![^])`, `${flagsOf(pattern)}y`)
  return requiring((value) => value.search(whole) === 0, `Expected a value that matches ${pattern}.`)
}

const denying = (pattern: RegExp): Rule => {
  const anywhere = new RegExp(pattern, flagsOf(pattern))
  return requiring((value) => !anywhere.test(value), "It holds something that is not allowed.")
}

/** Every string, number and boolean, with the way to it. */
function* leaves(value: Schema.Json, path: Issue["path"]): Generator<readonly [Issue["path"], string]> {
  if (value === null) return
  if (typeof value !== "object") return yield [path, String(value)]
  for (const [key, item] of Array.isArray(value) ? value.entries() : Object.entries(value))
    yield* leaves(item, [...path, key])
}

/**
 * Keeps named arguments to allowed paths, hosts and patterns. A refusal names the argument and never quotes it.
 *
 * ```ts
 * Guard.sandbox({ paths: { file: Guard.allowedPaths({ roots: ["/srv/reports"] }) }, allow: { branch: /[\w-]+/ } })
 * ```
 */
export const sandbox = ({ paths = {}, hosts = {}, allow = {}, deny = {} }: SandboxOptions): Guard => {
  const rules = [
    ...Object.entries(allow).map(([name, pattern]) => ({ name, rule: allowing(pattern) })),
    ...Object.entries(deny).map(([name, pattern]) => ({ name, rule: denying(pattern) })),
    ...[...Object.entries(hosts), ...Object.entries(paths)].map(([name, set]) => ({ name, rule: set.resolve as Rule }))
  ]
  if (rules.length === 0) throw new DeclarationError("sandbox", "it has no rule; give paths, hosts, allow or deny.")

  return {
    names: rules.map(({ name }) => name),
    check: Effect.fnUntraced(function* (call) {
      for (const [path, value] of leaves(call.arguments, [])) {
        // An open schema leaves the letter case of a name as it was sent.
        const keys = path.map((key) => String(key).toLowerCase())
        for (const { name, rule } of rules) {
          if (!keys.includes(name.toLowerCase())) continue
          yield* Effect.mapError(rule(value), ({ code, message }) => {
            const error = ServiceValidationError.at(path, message, code)
            return new ToolGuardError({ code, message: error.message, issues: error.issues })
          })
        }
      }
    }),
    confine: (call) =>
      Effect.flatMap(Enclosing, (outer) => Effect.provideService(call, Enclosing, [...outer, ...Object.values(hosts)]))
  }
}
