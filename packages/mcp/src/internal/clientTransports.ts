import * as NodeChildProcessSpawner from "@effect/platform-node/NodeChildProcessSpawner"
import * as NodeFileSystem from "@effect/platform-node/NodeFileSystem"
import * as NodePath from "@effect/platform-node/NodePath"
import * as McpClient from "effect/ai/McpClient"
import type { McpClientError } from "effect/ai/McpClientError"
import * as Effect from "effect/Effect"
import * as Sse from "effect/encoding/Sse"
import * as FetchHttpClient from "effect/http/FetchHttpClient"
import * as HttpClient from "effect/http/HttpClient"
import * as HttpClientRequest from "effect/http/HttpClientRequest"
import type { HttpClientResponse } from "effect/http/HttpClientResponse"
import * as Latch from "effect/Latch"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as ChildProcess from "effect/process/ChildProcess"
import * as ChildProcessSpawner from "effect/process/ChildProcessSpawner"
import * as Schema from "effect/Schema"
import type { Scope } from "effect/Scope"
import * as Stream from "effect/Stream"
import type { ServerSettings } from "effect-spec-agents/tools"

// Effect's transports drop notifications and round long numbers, so we listen in on their process or HTTP client.

export interface Listener {
  /** A message from the server, as JSON text. */
  readonly message: (text: string) => void
  /** What the process wrote that is not a message. */
  readonly output: (text: string) => void
  readonly exited: () => void
}

export type Dial = (
  protocol: McpClient.Transport["protocol"],
  listener: Listener
) => Effect.Effect<McpClient.Transport, McpClientError, Scope>

const maxMessageBytes = 16 * 1024 * 1024

/** What programs need to find each other, their files and their language. None of it is a secret. */
const inherited = (
  process.platform === "win32"
    ? "APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATH PATHEXT PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP USERNAME USERPROFILE"
    : "HOME LANG LOGNAME PATH SHELL TERM TMPDIR USER"
).split(" ")

const NodeSpawner = Layer.provide(NodeChildProcessSpawner.layer, [NodeFileSystem.layer, NodePath.layer])

const readMessage = Schema.decodeUnknownOption(
  Schema.fromJsonString(
    Schema.Union([
      Schema.Struct({ jsonrpc: Schema.Literal("2.0"), method: Schema.String }),
      Schema.Struct({ jsonrpc: Schema.Literal("2.0"), result: Schema.Unknown }),
      Schema.Struct({ jsonrpc: Schema.Literal("2.0"), error: Schema.Unknown })
    ])
  )
)

/** Keeps back the banners and logs that servers print among their messages, at which the transport would give up. */
const messagesOf = <E>(stdout: Stream.Stream<Uint8Array, E>, listener: Listener) => {
  let rest = ""
  const keep = (line: string) => {
    const isMessage = Option.isSome(readMessage(line))
    if (isMessage) listener.message(line)
    else listener.output(`${line}\n`)
    return isMessage ? `${line}\n` : ""
  }
  return stdout.pipe(
    Stream.decodeText(),
    // The last line may have no end.
    Stream.concat(Stream.succeed("\n")),
    Stream.map((chunk) => {
      const lines = chunk.split("\n")
      lines[0] = rest + lines[0]
      rest = lines.pop()!
      // The transport refuses a line that is too long, once it sees it.
      return lines.map(keep).join("") + (rest.length > maxMessageBytes ? rest : "")
    }),
    Stream.encodeText
  )
}

export const dialStdio = ({ command, args = [], env = {}, cwd }: ServerSettings.Stdio): Dial =>
  Effect.fnUntraced(function* (protocol, listener) {
    const spawner = yield* ChildProcessSpawner.ChildProcessSpawner
    const closing = Latch.makeUnsafe()
    const spawn = Effect.fnUntraced(function* (command: ChildProcess.Command) {
      const child = yield* spawner.spawn(command)
      yield* Effect.forkScoped(Effect.ensuring(Effect.ignore(child.exitCode), Effect.sync(listener.exited)))
      // The transport would wait five seconds for a server that outlives its input.
      const kill = Effect.ignore(child.kill({ forceKillAfter: "1 second" }))
      yield* Effect.forkScoped(Effect.andThen(closing.await, Effect.delay(kill, "1 second")))
      return ChildProcessSpawner.makeHandle({
        ...child,
        stdout: messagesOf(child.stdout, listener),
        stderr: child.stderr.pipe(Stream.decodeText(), Stream.map(listener.output), Stream.drain)
      })
    })
    const transport = yield* McpClient.stdio({
      protocol,
      maxMessageBytes,
      command: ChildProcess.make(command, args, {
        cwd,
        env: { ...Object.fromEntries(inherited.map((name) => [name, process.env[name]])), ...env },
        extendEnv: false,
        forceKillAfter: "1 second"
      })
    }).pipe(Effect.provideService(ChildProcessSpawner.ChildProcessSpawner, { ...spawner, spawn }))
    yield* Effect.addFinalizer(() => closing.open)
    return transport
  }, Effect.provide(NodeSpawner))

const overheard = (response: HttpClientResponse, listener: Listener): HttpClientResponse => {
  const withStream = (stream: HttpClientResponse["stream"]) => Object.create(response, { stream: { value: stream } })
  if (!response.headers["content-type"]?.toLowerCase().startsWith("text/event-stream")) {
    const chunks: Array<Uint8Array> = []
    return withStream(
      response.stream.pipe(
        Stream.tap((bytes) => Effect.sync(() => chunks.push(bytes))),
        Stream.onEnd(Effect.sync(() => listener.message(Buffer.concat(chunks).toString())))
      )
    )
  }
  const decoder = new TextDecoder()
  const parser = Sse.makeParser((event) => event._tag === "Event" && listener.message(event.data), {
    maxEventSize: maxMessageBytes
  })
  const hear = (bytes: Uint8Array) => Effect.sync(() => parser.feed(decoder.decode(bytes, { stream: true })))
  return withStream(Stream.tap(response.stream, hear))
}

/** `fetch` would carry the headers to any host that a redirect names. One to the same origin, as to `/mcp/`, is safe. */
const redirectOf = ({ status, headers: { location } }: HttpClientResponse, from: string) => {
  const to = (status === 307 || status === 308) && location && URL.canParse(location, from) && new URL(location, from)
  return to && to.origin === new URL(from).origin ? to : undefined
}

export const dialHttp = (url: string, headers: Readonly<Record<string, string>>): Dial =>
  Effect.fnUntraced(function* (protocol, listener) {
    const plain = yield* HttpClient.HttpClient
    const client = HttpClient.transform(plain, (sending, request) =>
      sending.pipe(
        Effect.flatMap((response) => {
          const to = redirectOf(response, url)
          return to ? plain.execute(HttpClientRequest.setUrl(request, to)) : Effect.succeed(response)
        }),
        Effect.map((response) => overheard(response, listener)),
        Effect.provideService(FetchHttpClient.RequestInit, { redirect: "manual" })
      )
    )
    return yield* Effect.provideService(
      McpClient.http({ url, headers, protocol, maxMessageBytes }),
      HttpClient.HttpClient,
      client
    )
  }, Effect.provide(FetchHttpClient.layer))
