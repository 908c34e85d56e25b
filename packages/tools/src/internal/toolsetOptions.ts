import type * as Layer from "effect/Layer"
import type * as Schema from "effect/Schema"
import type { AnySpec, KernelError, OutputPage, ServerArguments } from "effect-spec-agents"
import type { Outcome } from "#kernel"
import type { RunInfo } from "../RunContext.ts"
import type { RunServices } from "../ToolContract.ts"

/** A registry, whose specs keep their names, or a record from tool name to spec. */
export type Specs = { readonly specs: ReadonlyArray<AnySpec> } | Readonly<Record<string, AnySpec>>

export type SpecOf<From extends Specs> = From extends { readonly specs: ReadonlyArray<infer S extends AnySpec> }
  ? S
  : Extract<From[keyof From], AnySpec>

type NameOf<From extends Specs> = From extends { readonly specs: ReadonlyArray<AnySpec> }
  ? SpecOf<From>["definition"]["name"]
  : keyof From & string

/** One of the toolset's tools, in one run. */
export interface ToolInRun<From extends Specs = Specs> {
  readonly name: NameOf<From>
  readonly spec: SpecOf<From>
  readonly run: RunInfo
}

export interface SpecToolsetOptions<From extends Specs, Pool, PoolNeeds, CallSeeds, CallNeeds, R> {
  /** Whether a run is offered a tool. Hiding one grants nothing: permissions are asked on every call. */
  readonly isToolListed?: (tool: ToolInRun<From>) => Outcome<boolean, never, R>
  /** Seeds that are built once, before any run and without a principal. */
  readonly poolSeeds?: Layer.Layer<Pool, unknown, PoolNeeds> &
    ([Extract<PoolNeeds, RunServices>] extends [never] ? unknown : "poolSeeds cannot use the run; use callSeeds")
  /** Seeds that are built for each call. A `CallContext.layer` among them replaces the call's `request`. */
  readonly callSeeds?: (
    tool: ToolInRun<From>
  ) => Layer.Layer<CallSeeds, KernelError, CallNeeds> &
    ([Extract<CallSeeds, NoInfer<Pool>>] extends [never] ? unknown : "poolSeeds already provides this seed")
  /** The arguments that the server binds or withholds in this run, by tool. */
  readonly toolServerArguments?: (run: RunInfo) => Outcome<{ readonly [Name in NameOf<From>]?: ServerArguments }>
  /** Has the last word on what the model sees. It is given the `agent` audience's output, so nothing hidden. */
  readonly renderOutput?: (output: Schema.Json, tool: ToolInRun<From>) => Outcome<Schema.Json>
  /** Reshapes a list's numbered page, before `renderOutput`. */
  readonly shapePage?: (page: OutputPage<Schema.JsonObject>, tool: ToolInRun<From>) => Outcome<Schema.Json>
  /** Lowers every list's largest page. */
  readonly maxPageSize?: number
}
