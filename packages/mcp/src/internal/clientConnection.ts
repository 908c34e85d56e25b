import * as McpClient from "effect/ai/McpClient"
import { ClosedError, McpClientError } from "effect/ai/McpClientError"
import * as McpProtocol from "effect/ai/McpProtocol"
import type * as McpSchema from "effect/ai/McpSchema"
import type * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import * as Queue from "effect/Queue"
import * as Schema from "effect/Schema"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { Progress, type ProgressReport } from "effect-spec-agents"
import { fieldsOf, mendGreeting, mendPage, mendResult } from "./clientMending.ts"
import { keepDigits } from "./clientNumbers.ts"
import type { Dial } from "./clientTransports.ts"

type Protocol = McpClient.Transport["protocol"]

export interface Watcher {
  /** The process has ended, or the server says that its tools have changed. */
  readonly changed: () => void
  readonly output: (text: string) => void
}

const stateless: Protocol = McpProtocol.v2026_07_28
const withHandshake: ReadonlyArray<Protocol> = [
  McpProtocol.v2025_11_25,
  McpProtocol.v2025_06_18,
  McpProtocol.v2025_03_26,
  // Effect's client does not list it, as its HTTP transport differs. Its handshake and tools are the same.
  McpProtocol.v2024_11_05 as McpProtocol.ProtocolAdapter as Protocol
]

/** Over stdio the handshake goes first: older servers hang or exit on any other first message. */
export const revisions: Readonly<Record<"stdio" | "http", ReadonlyArray<Protocol>>> = {
  stdio: [McpProtocol.v2025_11_25, stateless],
  http: [stateless, McpProtocol.v2025_11_25]
}

const readNotification = Schema.decodeUnknownOption(
  Schema.fromJsonString(
    Schema.Union([
      Schema.Struct({ method: Schema.Literal("notifications/tools/list_changed") }),
      Schema.Struct({
        method: Schema.Literal("notifications/progress"),
        params: Schema.Struct({
          progressToken: Schema.Union([Schema.String, Schema.Finite]),
          progress: Schema.Finite,
          total: Schema.optionalKey(Schema.Finite),
          message: Schema.optionalKey(Schema.String)
        })
      })
    ])
  )
)

const readAnswer = Schema.decodeUnknownOption(
  Schema.fromJsonString(Schema.Struct({ id: Schema.Union([Schema.String, Schema.Finite]), result: Schema.Unknown }))
)

/** A call of a tool that awaits its answer. */
interface Pending {
  readonly reports: Queue.Queue<ProgressReport, Cause.Done>
  /** The result, where the transport's own has rounded a number. */
  exact?: unknown
}

const closed = new McpClientError({ reason: new ClosedError({}) })

const open = Effect.fnUntraced(function* (
  dial: Dial,
  protocol: Protocol,
  watcher: Watcher,
  proposed: (version: unknown) => void
) {
  const calls = new Map<McpSchema.RequestId, Pending>()
  const keepExact = (text: string) => {
    const exact = keepDigits(text)
    const answer = exact === text ? undefined : Option.getOrUndefined(readAnswer(exact))
    const pending = answer && calls.get(answer.id)
    if (pending) pending.exact = answer.result
  }
  const transport = yield* dial(protocol, {
    exited: watcher.changed,
    output: watcher.output,
    message: (text) => {
      const notification = text.includes('"notifications') ? Option.getOrUndefined(readNotification(text)) : undefined
      if (!notification) return keepExact(text)
      if (!("params" in notification)) return watcher.changed()
      const { progressToken, ...report } = notification.params
      const pending = calls.get(progressToken)
      if (pending) Queue.offerUnsafe(pending.reports, report)
    }
  })

  // Whoever gives up on a request does not wait for the server to hear of it: that server may hang.
  const scope = yield* Effect.scope
  const exchange: McpClient.Transport["request"] = (message, tool) =>
    Effect.acquireUseRelease(
      Effect.forkIn(Effect.interruptible(transport.request(message, tool)), scope),
      (fiber) => Effect.flatMap(Fiber.await(fiber), (exit) => (Exit.hasInterrupts(exit) ? Effect.fail(closed) : exit)),
      (fiber) => Effect.sync(() => fiber.interruptUnsafe())
    )

  // Reports are heard in the caller's fiber, so a slow listener holds up no other call on the connection.
  const call = Effect.fnUntraced(function* (message: McpSchema.JsonRpcRequest, tool: McpSchema.Tool | undefined) {
    const queue = yield* Queue.sliding<ProgressReport, Cause.Done>(256)
    const hearing = yield* Effect.forkChild(Stream.runForEach(Stream.fromQueue(queue), Progress.report))
    const _meta = { ...fieldsOf(message.params?._meta), progressToken: message.id }
    const pending: Pending = { reports: queue }
    calls.set(message.id, pending)
    const response = yield* exchange({ ...message, params: { ...message.params, _meta } }, tool).pipe(
      Effect.ensuring(Effect.sync(() => calls.delete(message.id)))
    )
    yield* Effect.andThen(Queue.end(queue), Fiber.await(hearing))
    // A null is what some servers write beside an error, so it must not become an empty success.
    if (response.result === undefined || response.result === null) return response
    return { ...response, result: mendResult(pending.exact ?? response.result) }
  })

  const request: McpClient.Transport["request"] = Effect.fnUntraced(function* (message, tool) {
    if (message.method === "tools/call") return yield* call(message, tool)
    const response = yield* exchange(message)
    if (response.result === undefined) return response
    if (message.method === "tools/list") return { ...response, result: yield* mendPage(response.result) }
    if (message.method === "initialize") proposed(fieldsOf(response.result).protocolVersion)
    const isGreeting = message.method === "initialize" || message.method === "server/discover"
    return isGreeting ? { ...response, result: mendGreeting(response.result) } : response
  })

  return yield* McpClient.make({
    name: "effect-spec-agents",
    version: "0.1.0",
    timeout: Infinity,
    discoveryLimits: { maxPages: 100, maxItems: 1000 }
  }).pipe(Effect.provideService(McpClient.Transport, { ...transport, request }))
})

/** Whether the server answered, and might answer better in another revision. */
const mayBeRevision = ({ reason }: McpClientError) =>
  reason._tag === "HttpError"
    ? ![401, 403, 429].includes(reason.status)
    : ["ProtocolError", "UnsupportedError", "ValidationError"].includes(reason._tag)

/** Connects in the first of these revisions that the server takes, or in the one that it proposes instead. */
export const connect: (
  dial: Dial,
  candidates: ReadonlyArray<Protocol>,
  watcher: Watcher
) => Effect.Effect<McpClient.McpClient, McpClientError, Scope.Scope> = Effect.fnUntraced(
  function* (dial, candidates, watcher) {
    const [untried, tried] = [[...candidates], new Set<Protocol>()]
    const propose = (version: unknown) =>
      untried.unshift(...withHandshake.filter(({ protocolVersion }) => protocolVersion === version))
    for (let protocol = candidates[0]!; ;) {
      tried.add(protocol)
      const scope = yield* Scope.fork(yield* Effect.scope)
      const result = yield* Effect.result(Scope.provide(open(dial, protocol, watcher, propose), scope))
      if (result._tag === "Success") return result.success
      const next = untried.find((candidate) => !tried.has(candidate))
      if (!next || !mayBeRevision(result.failure)) return yield* result.failure
      yield* Scope.close(scope, Exit.void)
      protocol = next
    }
  }
)
