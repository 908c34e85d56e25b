import { isAiError } from "effect/ai/AiError"
import * as Cause from "effect/Cause"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import * as Breaker from "effect/persistence/CircuitBreaker"
import * as Queue from "effect/Queue"
import * as Stream from "effect/Stream"
import { DeclarationError } from "effect-spec-agents"
import { type Capability, RunError } from "effect-spec-agents/agent"
import { ModelFailure } from "effect-spec-agents/models"
import { ToolError } from "effect-spec-agents/tools"
import { isOutage, ToolSelection } from "#tools"
import { replyEndingOf } from "./internal/ending.ts"
import { warnOfStrays } from "./internal/selected.ts"

export interface Options {
  /** All unless set. */
  readonly tools?: ToolSelection | undefined
  /** Whether each model has a circuit too, for each tenant. `true` unless set. */
  readonly models?: boolean | undefined
  /** How many outages in a row open a circuit. 5 unless set. */
  readonly failures?: number | undefined
  /** How long it stays open before one call may try. 30 seconds unless set. */
  readonly openFor?: Duration.Input | undefined
  /** The error codes that count, beside defects, `timeout`, `unavailable`, `request_failed` and `outcome_unknown`. */
  readonly codes?: ReadonlyArray<string> | undefined
  /** Tool calls with one key share a circuit. Each tool has one for each tenant, unless set. */
  readonly key?: ((call: Capability.ToolCall) => string) | undefined
}

const perTenant = ({ tool, deps }: Capability.ToolCall) => `${tool.name}:${deps.user.tenantId ?? ""}`

const circuitOpen = (name: string, { reason }: Breaker.CircuitBreakerError) => {
  const seconds = reason._tag === "CircuitOpen" ? Math.ceil(Duration.toSeconds(reason.retryAfter)) : 1
  const message = `${name} keeps failing, so this call was not made. It can be tried again in ${seconds} s.`
  return { code: "circuit_open", message }
}

/** A refused request says nothing of the model's health, and nor does a guard's or a budget's refusal. */
const classifyReply = (exit: Exit.Exit<ReadonlyArray<Capability.ModelPart>, unknown>) => {
  if (Exit.isSuccess(exit))
    return replyEndingOf(exit, exit.value).kind === "failed" ? Breaker.failure() : Breaker.success
  const error = Cause.squash(exit.cause)
  return isAiError(error) && error.isRetryable && ModelFailure.of(error).code !== "context_full"
    ? Breaker.failure()
    : Breaker.ignored
}

/**
 * Stops calling a tool or a model that keeps failing. Circuits are kept in memory, or in the `CircuitBreakerStore` that the app
 * provides.
 */
export const make = (options: Options = {}): Capability.Capability => {
  const { tools = "all", models = true, failures = 5, openFor = "30 seconds", codes = [], key = perTenant } = options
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
    return isOutage(exit.cause, [...codes, "outcome_unknown"]) ? Breaker.failure() : Breaker.ignored
  }

  // The breaker takes an Effect, so the reply is read in one and passed on through a queue.
  const wrapModelCall: Capability.Capability["wrapModelCall"] = (next, request, { deps }) =>
    Stream.callback((queue) => {
      const name = `${request.model.provider}:${request.model.name}`
      const read = next(request).pipe(
        Stream.takeUntil((part) => part.type === "error"),
        Stream.tap((part) => Queue.offer(queue, part)),
        Stream.runCollect
      )
      const key = JSON.stringify([name, deps.user.tenantId ?? ""])
      return breaker.pipe(
        Effect.flatMap(({ execute }) => execute(read, { key, classify: classifyReply })),
        Effect.catchTag("CircuitBreakerError", (error) => Effect.fail(new RunError(circuitOpen(name, error)))),
        Queue.into(queue)
      )
    })

  return {
    ...(models && { wrapModelCall }),
    ...warnOfStrays("CircuitBreaker", tools),
    wrapToolCall: (next, call) =>
      ToolSelection.includes(tools, call.tool)
        ? Effect.scoped(breaker).pipe(
            Effect.flatMap(({ execute }) => execute(next, { key: key(call), classify })),
            Effect.catchTag("CircuitBreakerError", (error) =>
              Effect.fail(new ToolError(circuitOpen(call.tool.name, error)))
            )
          )
        : next
  }
}
