import type { LanguageModel } from "effect/ai/LanguageModel"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import {
  type AnySpec,
  ArgumentLimits,
  DeclarationError,
  type Mount,
  type Principal,
  type ServerArguments,
  SpecRegistry
} from "effect-spec-agents"
import { type Agent, type AgentStore, type OversightOptions, RunLimits } from "effect-spec-agents/agent"
import type { ConsoleApp } from "effect-spec-agents/console"
import type { AuditApi, Authentication, McpApi, NotificationsApi, SpendApi, Surface } from "effect-spec-agents/http"
import type { Workflow, Workflows } from "effect-spec-agents/workflows"
import { AppOptions } from "#tools"
import type { Outcome } from "#kernel"
import { type App, type Declared, type HttpOptions, type SurfaceOptions, TypeId } from "./internal/app.ts"

export type { Any, Provided, Services } from "./internal/app.ts"
export type { App }
export { type Handlers, mount, type Mounted, type MountOptions, type RunOptions } from "./AppMount.ts"
export { routes } from "./AppRoutes.ts"

type AgentNeeds<A> = A extends Agent.Any ? Agent.ToolNeeds<A> | AgentStore : never
type ModelNeeds<A> = A extends Agent.Agent<unknown, infer M> ? M : never
type WorkflowNeeds<W extends Workflow.Any> = [W] extends [never] ? never : Workflows.Needs<W>
type Models<A, W extends Workflow.Any> = ModelNeeds<A> | Extract<WorkflowNeeds<W>, LanguageModel>

/** What an app is made of, less its `layer` and `model`. The mount options hold on every surface, agents included. */
export interface Options<S extends AnySpec, Pool, PoolNeeds, CallSeeds, CallNeeds, R> extends Omit<
  Mount.Options<NoInfer<S>, Pool, PoolNeeds, CallSeeds, CallNeeds, R>,
  "serverArguments"
> {
  readonly specs: SpecRegistry<S>
  /** As a mount's, and told which surface asks. */
  readonly serverArguments?: (
    principal: Principal,
    surface: Surface | "agent"
  ) => Outcome<{ readonly [Name in NoInfer<S>["definition"]["name"]]?: ServerArguments }>
  /** The limits on arguments, known before `layer` is built so that `call` can stop reading at them. */
  readonly argumentLimits?: Partial<ArgumentLimits>
  /** How many runs the server works on at once, and how it stops them. */
  readonly runLimits?: Partial<RunLimits>
  /** The options of `SpecsApi`, such as the OpenAPI document's title. */
  readonly http?: HttpOptions
  /** The options of `McpApi`. Its name, version and instructions also hold over stdio. */
  readonly mcp?: McpApi.Options
  /** Who may read their tenant's audit log. Without this, it is not served. */
  readonly audit?: AuditApi.Options<NoInfer<R>>
  /** Who may read other people's conversations, runs and executions in their tenant. Without this, nobody may. */
  readonly oversight?: OversightOptions<NoInfer<R>>
  /** Who may see their tenant's notifications that have not arrived, and send them again. Without this, nobody may. */
  readonly notifications?: NotificationsApi.Options<NoInfer<R>>
  /** Who may see their tenant's spend, and the agents' own budgets to list. */
  readonly spend?: SpendApi.Options<NoInfer<R>>
  /** The console's title and suggested prompts. `false` leaves the console out. */
  readonly console?: ConsoleApp.Appearance | false
}

/**
 * What an app module exports by default. Nothing starts until a command needs it, and a service that `layer` or `model`
 * lacks is a compile error.
 *
 * ```ts
 * export default App.make({ specs, layer: Layer.provideMerge(specs.layer, Store.layerConfig()) })
 * ```
 */
export const make = <
  S extends AnySpec,
  LayerError,
  A extends Agent.Any = never,
  W extends Workflow.Any = never,
  ModelError = never,
  Auth = never,
  AuthError = never,
  AuthNeeds = never,
  Given extends
    | keyof Options<S, never, never, never, never, never>
    | "agents"
    | "workflows"
    | "layer"
    | "model"
    | "authentication" = never,
  // TypeScript checks `layer` once before it looks into callbacks and calls. Until then, those may provide any seed.
  Pool = "poolSeeds" extends Given ? S["~types"]["perCall"] : never,
  PoolNeeds = never,
  CallSeeds = "callSeeds" extends Given ? S["~types"]["perCall"] : never,
  CallNeeds = never,
  R = never,
  Has = never,
  Unmet = never
>(
  options: Options<S, Pool, PoolNeeds, CallSeeds, CallNeeds, R> & { readonly [Key in Given]?: unknown } & {
    readonly agents?: ReadonlyArray<A>
    readonly workflows?: ReadonlyArray<W>
    /** The specs' Layers, and whatever else the agents, workflows, seeds and `authentication` need. */
    readonly layer: Layer.Layer<Has, LayerError, Unmet> &
      NoInfer<
        Mount.Providing<
          | Mount.Needs<S, Pool, PoolNeeds, CallSeeds, CallNeeds, R>
          | AgentNeeds<A>
          | Exclude<WorkflowNeeds<W>, LanguageModel>
          | AuthNeeds,
          Has,
          Unmet
        >
      >
    /** The agents' model. Only `chat` and `serve` build it, so the other commands need no key. */
    readonly model?: Layer.Layer<NoInfer<Models<A, W>>, ModelError>
    /** Who sent a request or holds a `--token`. `serve` does not start without it. */
    readonly authentication?: Layer.Layer<Auth | Authentication, AuthError, AuthNeeds>
  } & ([Models<NoInfer<A>, NoInfer<W>>] extends [never] ? unknown : { readonly model: unknown })
): NoInfer<App<LayerError | ModelError | AuthError, Exclude<Authentication, Auth>, S, A>> => build(options as never)

// What the compiler tells an app in TypeScript.
const requireSpecs =
  ({ specs }: SpecRegistry<Declared>) =>
  (services: Context.Context<never>) => {
    const missing = specs.find((spec) => Option.isNone(Context.getOption(services, spec)))
    return missing
      ? Effect.die(
          new DeclarationError(missing.definition.name, "the app's layer does not provide it; merge specs.layer in.")
        )
      : Effect.void
  }

const build = ({
  specs,
  agents = [],
  workflows = [],
  layer,
  model = Layer.empty,
  authentication,
  http = {},
  mcp = {},
  audit,
  oversight,
  notifications,
  spend,
  console = {},
  serverArguments,
  argumentLimits,
  runLimits,
  ...shared
}: Partial<App<never, never>> & Options<Declared, never, never, never, never, never>): App<
  never,
  never,
  never,
  never
> => {
  if (!(specs instanceof SpecRegistry)) {
    throw new DeclarationError("App", "specs is not a registry; write specs: SpecRegistry.make(MySpec).")
  }
  if (layer === undefined) throw new DeclarationError("App", "there is no layer; give it one that has specs.layer.")
  const limits = argumentLimits ? ArgumentLimits.layer(argumentLimits) : Layer.empty
  const mount = (surface: Surface | "agent"): SurfaceOptions => ({
    ...shared,
    ...(serverArguments && { serverArguments: (principal) => serverArguments(principal, surface) })
  })
  return {
    [TypeId]: {},
    specs,
    agents,
    workflows,
    layer: Layer.provideMerge(Layer.tap(layer, requireSpecs(specs)), [
      limits,
      Layer.succeed(AppOptions, { ...(mount("agent") as object), specs: specs.specs }),
      runLimits ? RunLimits.layer(runLimits) : Layer.empty
    ]),
    limits,
    model,
    authentication,
    http,
    mcp,
    audit,
    oversight,
    notifications,
    spend,
    console,
    mount
  }
}
