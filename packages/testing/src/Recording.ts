import * as Fs from "node:fs/promises"
import * as Path from "node:path"
import * as LanguageModel from "effect/ai/LanguageModel"
import { ModelName, ProviderName } from "effect/ai/Model"
import type * as Response from "effect/ai/Response"
import * as Context from "effect/Context"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import type { Models } from "effect-spec-agents/models"
import { ModelResolver } from "#agent"
import { comparable, difference, type Exchange, keptOf, RecordingFile, requestOf } from "./internal/exchange.ts"

export interface RecordingOptions {
  /** Text in requests that is neither kept nor compared, such as today's date. Record and replay with the same. */
  readonly ignore?: ReadonlyArray<RegExp>
}

/** A recording cannot be read, or no longer fits what the app asks. */
export class RecordingError extends Data.TaggedError("RecordingError")<{ readonly message: string }> {}

/** The same request, for the model behind the recorder. */
const passOn = ({ prompt, tools, toolChoice, toolCallValidation }: LanguageModel.ProviderOptions) => ({
  prompt,
  toolChoice,
  toolCallValidation,
  toolkit: {
    tools: Object.fromEntries(tools.map((tool) => [tool.name, tool])),
    handle: () => Effect.die("The recorder's caller runs the tools.")
  },
  disableToolCallResolution: true as const
})

/**
 * Stands before a model, and writes its finished replies to `file` when the Layer closes. Agents that name a model of
 * their own are recorded too.
 *
 * ```ts
 * recordModel("test/refund.json").pipe(Layer.provide(Models.layerConfig))
 * ```
 */
export const recordModel = (
  file: string,
  { ignore = [] }: RecordingOptions = {}
): Layer.Layer<Models.Services, never, Models.Services> =>
  Layer.effectContext(
    Effect.gen(function* () {
      const exchanges: Array<Exchange> = []
      const recorded = new Set<string>()

      const before = Effect.fnUntraced(function* (real: Context.Context<Models.Services>, model?: string) {
        const inner = Context.get(real, LanguageModel.LanguageModel)
        const keep = (request: Schema.Json, reply: Exchange["reply"]) => {
          recorded.add(`${Context.get(real, ProviderName)}:${Context.get(real, ModelName)}`)
          exchanges.push({ request, reply })
        }
        const recorder = yield* LanguageModel.make({
          generateText: Effect.fnUntraced(function* (options) {
            const request = yield* requestOf(options, { model, streamed: false, ignore })
            const reply = (yield* inner.generateText(passOn(options))).content.flatMap(keptOf)
            keep(request, reply)
            return reply
          }) as never,
          streamText: Effect.fnUntraced(function* (options: LanguageModel.ProviderOptions) {
            const request = yield* requestOf(options, { model, streamed: true, ignore })
            const reply: Array<Schema.Json> = []
            return inner.streamText(passOn(options)).pipe(
              Stream.map(keptOf),
              Stream.flattenIterable,
              Stream.tap((part) => Effect.sync(() => reply.push(part))),
              Stream.onEnd(Effect.sync(() => keep(request, reply)))
            )
          }, Stream.unwrap) as never
        })
        return Context.add(Context.pick(ProviderName, ModelName)(real), LanguageModel.LanguageModel, recorder)
      })

      yield* Effect.addFinalizer(() =>
        Effect.promise(async () => {
          // A wrong key must not cost the recording that is there.
          if (exchanges.length === 0) return
          await Fs.mkdir(Path.dirname(file), { recursive: true })
          await Fs.writeFile(file, `${JSON.stringify({ recordingOf: [...recorded].join(", "), exchanges }, null, 2)}\n`)
        })
      )
      const resolve = yield* ModelResolver
      return Context.add(yield* before(yield* Effect.context<Models.Services>()), ModelResolver, (id) =>
        Effect.flatMap(resolve(id), (real) => before(real, id))
      )
    })
  )

/**
 * Answers from a recording, with no key or network. Its provider is named `recording`. Each reply is given once, to the
 * request that it answered. Any other request is a defect, raised again when the Layer closes, as is a reply left over.
 *
 * ```ts
 * Support.handle("Refund my last order.").pipe(Effect.provide(replayModel("test/refund.json")))
 * ```
 */
export const replayModel = (
  file: string,
  { ignore = [] }: RecordingOptions = {}
): Layer.Layer<Models.Services, RecordingError> =>
  Layer.effectContext(
    Effect.gen(function* () {
      const problem = (what: string) =>
        new RecordingError({ message: `The recording ${file} ${what}. Record it afresh with recordModel.` })
      const { recordingOf, exchanges } = yield* Effect.tryPromise({
        try: () => Fs.readFile(file, "utf8"),
        catch: String
      }).pipe(
        Effect.flatMap(Schema.decodeEffect(RecordingFile)),
        Effect.mapError((cause) => problem(`cannot be read (${cause})`))
      )
      const left = [...exchanges]
      let drift: RecordingError | undefined

      const replyTo = Effect.fnUntraced(function* (request: Schema.Json) {
        const asked = comparable(request)
        const differenceFrom = (recorded: Schema.Json) => difference(comparable(recorded), asked)
        const at = left.findIndex((exchange) => !differenceFrom(exchange.request))
        if (at >= 0)
          return left.splice(at, 1)[0]!.reply as unknown as Array<Response.PartEncoded & Response.StreamPartEncoded>
        const why = left[0] ? differenceFrom(left[0].request) : "it has no replies left"
        drift ??= problem(`does not fit request ${exchanges.length - left.length + 1}: ${why}`)
        return yield* Effect.die(drift)
      })

      const player = Effect.fnUntraced(function* (model?: string) {
        const reply = (options: LanguageModel.ProviderOptions, streamed: boolean) =>
          Effect.flatMap(requestOf(options, { model, streamed, ignore }), replyTo)
        const service = yield* LanguageModel.make({
          generateText: (options) => reply(options, false),
          streamText: (options) => Stream.fromIterableEffect(reply(options, true))
        })
        return Context.make(LanguageModel.LanguageModel, service).pipe(
          Context.add(ProviderName, "recording"),
          Context.add(ModelName, model ?? recordingOf)
        )
      })

      // An agent turns a defect into a failed run, which a test might overlook.
      yield* Effect.addFinalizer((exit) => {
        if (Exit.isSuccess(exit) && left.length > 0)
          drift ??= problem(`has replies that were never asked for (${left.length})`)
        return drift ? Effect.die(drift) : Effect.void
      })
      return Context.add(yield* player(), ModelResolver, player)
    })
  )
