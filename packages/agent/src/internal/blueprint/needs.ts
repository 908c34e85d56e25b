import type * as Effect from "effect/Effect"
import type * as Stream from "effect/Stream"
import type { RunContext, Tool, Toolset } from "effect-spec-agents/tools"

// Each part is asked apart from the others: one type parameter for a whole list would not infer their union.

type NeedsOf<Part> =
  Part extends ReadonlyArray<infer Item>
    ? NeedsOf<Item>
    : Part extends Tool.Tool<infer R> | Toolset.Toolset<infer R>
      ? R
      : Part extends Effect.Effect<unknown, unknown, infer R> | Stream.Stream<unknown, unknown, infer R>
        ? R
        : Part extends (...args: never) => infer Result
          ? NeedsOf<Result>
          : never

type NeedsOfEach<List> = List extends ReadonlyArray<infer Item> ? Needs<Item> : never

/** The services that an agent's settings, or a capability, ask for. Only a tool call has a `RunContext`. */
export type Needs<Parts> = Parts extends unknown
  ? {
      [Key in keyof Parts]-?: Key extends "capabilities"
        ? NeedsOfEach<Parts[Key]>
        : Exclude<NeedsOf<Parts[Key]>, Key extends "wrapToolCall" ? RunContext : never>
    }[keyof Parts]
  : never
