import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import {
  type InstanceStage,
  type PageSource,
  Permission,
  type PermissionCheck,
  type SelectorPermissionsStage
} from "effect-spec-agents"
import { StoreError } from "../records/Scoped.ts"

/** The types of a selector that lacks only its permission, which the app gives. */
export type DeclaredBy<Stage> = Stage extends SelectorPermissionsStage<infer T, infer _Row, infer _R> ? T : never

/** The same for a service. */
export type ServiceDeclaredBy<Stage> = Stage extends InstanceStage<infer T, infer _R> ? T : never

export const IsPerson: PermissionCheck = Permission.make(
  ({ call }) => call.transport !== "agent" && call.transport !== "mcp",
  "is not a model"
)

/** To a spec's caller, a store that fails is `internal`. */
export const orInternal = <A, E, R>(
  effect: Effect.Effect<A, E | StoreError, R>
): Effect.Effect<A, Exclude<E, StoreError>, R> =>
  Effect.catch(effect, (error) =>
    error instanceof StoreError ? Effect.die(error) : Effect.fail(error as Exclude<E, StoreError>)
  )

export const pages = <Row, E, R>(
  source: Effect.Effect<PageSource<Row, StoreError>, E | StoreError, R>
): Effect.Effect<PageSource<Row>, Exclude<E, StoreError>, R> =>
  Effect.map(orInternal(source), ({ count, slice }) => ({
    count: Effect.orDie(count),
    slice: (part) => Effect.orDie(slice(part))
  }))

/** The filters that limit a list to a stretch of time. */
export const period: { readonly since: Schema.Date; readonly until: Schema.Date } = {
  since: Schema.Date.annotate({ description: "At or after this time." }),
  until: Schema.Date.annotate({ description: "Before this time." })
}

/** The same filters, as a repository takes them. */
export const inMillis = <Filter extends { readonly since?: Date; readonly until?: Date }>({
  since,
  until,
  ...rest
}: Filter): Omit<Filter, "since" | "until"> & Record<"since" | "until", number | undefined> => ({
  ...rest,
  since: since?.getTime(),
  until: until?.getTime()
})

/** The specs that overseers call. */
export interface Oversight<Name extends string> {
  readonly _: Name
}

// A chat client chooses a conversation's id, so two owners may have the same.
export const ownersConversation = { ownerId: Schema.String, id: Schema.String }
