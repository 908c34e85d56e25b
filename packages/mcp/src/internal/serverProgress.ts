import * as McpSchema from "effect/ai/McpSchema"
import type { McpServer } from "effect/ai/McpServer"
import type { Done } from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import * as Queue from "effect/Queue"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { Progress, type ProgressReport } from "effect-spec-agents"

const isToken = Schema.is(McpSchema.ProgressToken)

// In a session, the request context holds the metadata of `initialize`, and the client holds the call's.
const progressToken = Effect.gen(function* () {
  const client = yield* Effect.serviceOption(McpSchema.McpServerClient)
  const { requestMetadata } = Option.isSome(client) ? client.value : yield* McpSchema.McpRequestContext
  return requestMetadata?.progressToken
})

const finite = (value: number | undefined) => (Number.isFinite(value) ? value : undefined)

// MCP wants a higher number each time, so a report that brings none lands just above the last.
const advance = (last: number | undefined, reported: number | undefined): number =>
  last === undefined
    ? (reported ?? 0)
    : reported !== undefined && reported > last
      ? reported
      : last + Math.max(1, Math.abs(last)) * 1e-9

/** Sends a call's `Progress` to the client that asked for it, ahead of the call's result. */
export const withProgress: <A, E, R>(
  server: McpServer["Service"],
  call: Effect.Effect<A, E, R>
) => Effect.Effect<A, E, R | McpSchema.McpRequestContext> = Effect.fnUntraced(function* (server, call) {
  const token = yield* progressToken
  if (!isToken(token)) return yield* call

  // A call may hold a transaction, so it never waits for its client. A slow one misses the oldest reports.
  const reports = yield* Queue.sliding<ProgressReport, Done>(100)
  let last: number | undefined
  const send = ({ message, progress, total }: ProgressReport) => {
    last = advance(last, finite(progress))
    const notification = { progressToken: token, progress: last, total: finite(total), message }
    return Effect.ignore(server.notifications["notifications/progress"](notification))
  }
  const sender = yield* Effect.forkChild(Stream.runForEach(Stream.fromQueue(reports), send))
  const result = yield* Effect.provideService(call, Progress, (report) => Effect.asVoid(Queue.offer(reports, report)))
  yield* Queue.end(reports)
  yield* Fiber.join(sender)
  return result
})
