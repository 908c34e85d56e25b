import type * as Context from "effect/Context"
import type * as Schema from "effect/Schema"
import type { Arguments } from "./Arguments.ts"
import type { ErrorClass } from "./internal/expected.ts"
import type { Output } from "./Output.ts"
import type { Route } from "./Route.ts"

/** What a spec says about itself, for adapters and catalogs. */
export interface SpecDefinition {
  readonly name: string
  readonly kind: "service" | "one" | "list"
  readonly description: string
  readonly tags: ReadonlyArray<string>
  readonly summary: string | undefined
  readonly confirm: string | undefined
  readonly category: string | undefined
  readonly destructive: boolean
  readonly idempotent: boolean
  /** Whether a call of it outside a run leaves an audit record. That of a service always does. */
  readonly audited: boolean
  readonly errors: ReadonlyArray<ErrorClass>
  readonly seeds: ReadonlyArray<Context.Key<unknown, unknown>>
  /** Who may call it, in words. */
  readonly permissions: string
  /** Whether it answers a caller who has not signed in. */
  readonly unrestricted: boolean
  readonly preconditions: ReadonlyArray<{ readonly code: string; readonly reason: string; readonly status: number }>
  readonly route: Route | undefined
  /** Who must approve it, in words, if it has an approval of its own. */
  readonly approval: string | undefined
  /** Whether it has opted in to previews. */
  readonly previews: boolean
  /** Whether it calls outside. A repeat under the same key then completes a call that was broken off. */
  readonly callsOutside: boolean
  /** A list's mode, sort names and largest page. */
  readonly paging:
    | { readonly mode: "page" | "cursor"; readonly sorts: ReadonlyArray<string>; readonly maxLimit: number }
    | undefined
  readonly inputSchema: Arguments<unknown>["jsonSchema"]
  readonly inputToJson: Arguments<unknown>["toJson"]
  /** Arguments as they arrived, with their secrets masked. For logs, spans and audit records. */
  readonly mask: (args: unknown) => Schema.Json
  /** Whether any argument may hold a secret. */
  readonly hasSecrets: boolean
  readonly conceal: Arguments<unknown>["conceal"]
  readonly output: Pick<Output<unknown>, "jsonSchema" | "marked" | "untrustedIn" | "parse" | "encode">
}
