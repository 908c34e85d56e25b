import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import * as Breaker from "effect/persistence/CircuitBreaker"
import { DeclarationError } from "effect-spec-agents"
import type { Capability } from "effect-spec-agents/agent"
import { RetryPolicy, ToolError, ToolSelection } from "effect-spec-agents/tools"
import { warnOfStrays } from "./internal/selected.ts"

export interface Options {
  /** All unless set. */
  readonly tools?: ToolSelection | undefined
  /** How many outages in a row open a circuit. 5 unless set. */
  readonly failures?: number | undefined
  /** How long it stays open before one call may try. 30 seconds unless set. */
  readonly openFor?: Duration.Input | undefined
  /** The error codes that count, beside defects, `timeout`, `unavailable`, `request_failed` and `outcome_unknown`. */
  readonly codes?: ReadonlyArray<string> | undefined
  /** Calls with one key share a circuit. Each tool has one for each tenant, unless set. */
  readonly key?: ((call: Capability.ToolCall) => string) | undefined
}

const perTenant = ({ tool, deps }: Capability.ToolCall) => `${tool.name}:${deps.user.tenantId ?? ""}`

const circuitOpen = (tool: string, { reason }: Breaker.CircuitBreakerError) => {
  const seconds = reason._tag === "CircuitOpen" ? Math.ceil(Duration.toSeconds(reason.retryAfter)) : 1
  const message = `${tool} keeps failing, so this call was not made. It can be tried again in ${seconds} s.`
  return new ToolError({ code: "circuit_open", message })
}

/**
 * Stops calling a tool that keeps failing. Circuits are kept in memory, or in the `CircuitBreakerStore` that the app
 * provides.
 */
export const make = (options: Options = {}): Capability.Capability => {
  const { tools = "all", failures = 5, openFor = "30 seconds", codes = [], key = perTenant } = options
  if (!Number.isSafeInteger(failures) || failures < 1) {
    throw new DeclarationError("CircuitBreaker", "failures must be an integer of at least 1.")
  }
  if (!Option.exists(Duration.fromInput(openFor), Duration.isPositive)) {
    throw new DeclarationError("CircuitBreaker", 'openFor must be a duration such as "30 seconds".')
  }
  // Neither the memory store nor a breaker holds a resource, and all state is the store's.
  const memory = Effect.runSync(Effect.provide(Breaker.CircuitBreakerStore, Breaker.layerStoreMemory()))
  const breaker = Effect.provideServiceEffect(
    Breaker.make({ tripPolicy: Breaker.consecutive(failures), openDuration: openFor }),
    Breaker.CircuitBreakerStore,
    Effect.map(
      Effect.serviceOption(Breaker.CircuitBreakerStore),
      Option.getOrElse(() => memory)
    )
  )
  const classify = (exit: Exit.Exit<unknown, unknown>) => {
    if (Exit.isSuccess(exit)) return Breaker.success
    return RetryPolicy.isOutage(exit.cause, [...codes, "outcome_unknown"]) ? Breaker.failure() : Breaker.ignored
  }

  return {
    ...warnOfStrays("CircuitBreaker", tools),
    wrapToolCall: (next, call) =>
      ToolSelection.includes(tools, call.tool)
        ? Effect.scoped(breaker).pipe(
            Effect.flatMap(({ execute }) => execute(next, { key: key(call), classify })),
            Effect.catchTag("CircuitBreakerError", (error) => Effect.fail(circuitOpen(call.tool.name, error)))
          )
        : next
  }
}
