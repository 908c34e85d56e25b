import type * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import type { AnySpec, Mount, SpecRegistry } from "effect-spec-agents"
import type { Agent, AgentStore, OversightOptions } from "effect-spec-agents/agent"
import type { ConsoleApp } from "effect-spec-agents/console"
import type {
  AuditApi,
  Authentication,
  McpApi,
  NotificationsApi,
  SpecsApi,
  SpendApi,
  Surface
} from "effect-spec-agents/http"
import type { Workflow } from "effect-spec-agents/workflows"

export type SurfaceOptions = Mount.Options<Declared, never, never, never, never, never>
export type HttpOptions = Omit<SpecsApi.Options<AnySpec, never, never, never, never, never>, keyof SurfaceOptions>

/** Stands for all that an app's specs need, once `make` has checked that its `layer` provides it. */
export interface Provided {
  readonly _: unique symbol
}

/** What an app's `layer` gives. It has an `AgentStore` if it has agents. */
export type Services = Provided | AgentStore

export type Declared = AnySpec & { readonly "~types": { readonly self: Provided; readonly perCall: never } }

export const TypeId = "~effect-spec-agents/App"

/** Specs and agents with all that they need. `E` is why it may not start, and `R` is `Authentication` if it has none. */
export interface App<out E, out R, out S extends AnySpec = AnySpec, out A extends Agent.Any = Agent.Any> {
  readonly [TypeId]: { readonly needs?: R; readonly spec?: S; readonly agent?: A }
  readonly specs: SpecRegistry<Declared>
  readonly agents: ReadonlyArray<Agent.Agent>
  readonly workflows: ReadonlyArray<Workflow.Workflow<never, unknown, unknown, never>>
  readonly layer: Layer.Layer<Services, E>
  readonly model: Layer.Layer<never, E>
  /** Its `argumentLimits`, which `layer` also has. */
  readonly limits: Layer.Layer<never>
  readonly authentication: Layer.Layer<Authentication, E> | undefined
  readonly http: HttpOptions
  readonly mcp: McpApi.Options
  readonly audit: AuditApi.Options<never> | undefined
  readonly oversight: OversightOptions<never> | undefined
  readonly notifications: NotificationsApi.Options<never> | undefined
  readonly spend: SpendApi.Options<never> | undefined
  readonly console: ConsoleApp.Appearance | false
  /** The mount options of one surface. */
  readonly mount: (surface: Surface) => SurfaceOptions
}

export type Any = App<unknown, unknown>

/** Whether a value came from `make`. */
export const isApp = (value: unknown): value is Any => Predicate.hasProperty(value, TypeId)
