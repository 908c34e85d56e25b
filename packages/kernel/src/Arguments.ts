import type * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Equal from "effect/Equal"
import type { JsonSchema } from "effect/JsonSchema"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import * as SchemaJITCompiler from "effect/schema/SchemaJITCompiler"
import * as SchemaAST from "effect/SchemaAST"
import * as SchemaParser from "effect/SchemaParser"
import { ArgumentLimits } from "./ArgumentLimits.ts"
import { DeclarationError, type Issue, NotPermitted, ServiceValidationError } from "./Errors.ts"
import { allIssues, type Found, foundIn } from "./internal/schema/issues.ts"
import { asFixed } from "./internal/schema/fixedArguments.ts"
import { exceededLimit } from "./internal/schema/measure.ts"
import { read, type Reading } from "./internal/schema/reading.ts"
import { scrubCause } from "./internal/schema/scrub.ts"
import { secretsOf } from "./internal/schema/secrets.ts"
import { shapeOf } from "./internal/schema/shapeOf.ts"
import { type View, viewsOf } from "./internal/schema/views.ts"
import { type Parse, soundParts, withDefaults } from "./internal/standard/parsing.ts"
import type { ServerArguments } from "./ServerArguments.ts"

/** One call's arguments, decoded. */
export interface Decoded<A, R = never> {
  readonly value: A
  /** As JSON, with bound values and all defaults but paging's filled in. An approval shows this and is bound to it. */
  readonly json: Effect.Effect<Schema.JsonObject, never, R>
  /** The names that the server bound or withheld. */
  readonly fixed: ReadonlyArray<string>
}

/** The arguments of a spec or tool, compiled. */
export interface Arguments<A, R = never> {
  /** Their JSON Schema, less the server's arguments. It throws if those are not declared here. */
  readonly jsonSchema: (server?: ServerArguments) => JsonSchema
  /** Reads arguments as people and models send them: an object, its JSON text, or nothing. */
  readonly decode: (
    raw: unknown,
    server?: ServerArguments
  ) => Effect.Effect<Decoded<A, R>, ServiceValidationError | NotPermitted, R>
  /** As `decode`, for a caller who puts `conceal` around it. */
  readonly read: Arguments<A, R>["decode"]
  /** Arguments from Effect code, as the JSON that a client sends. Whether they are complete is the server's to say. */
  readonly toJson: (args: unknown) => Effect.Effect<Schema.JsonObject, ServiceValidationError>
  /**
   * Arguments as they arrived, fit for a log. Secrets become `"[secret]"`, and where there are any, so does every value
   * that is not where the schema expects it. Arguments past the default limits become `"[too large]"`.
   */
  readonly mask: (raw: unknown) => Schema.Json
  /** Whether any argument may hold a secret. */
  readonly hasSecrets: boolean
  /** Takes the secrets of these arguments out of whatever the effect fails with. */
  readonly conceal: <B, E, R2>(
    effect: Effect.Effect<B, E, R2>,
    raw: unknown,
    server?: ServerArguments
  ) => Effect.Effect<B, E, R2>
  /** Decodes an approver's changes to `asked`, whose `fixed` names stay as they are. */
  readonly revise: (
    asked: Schema.JsonObject,
    fixed: ReadonlyArray<string>,
    changed: unknown
  ) => Effect.Effect<Schema.JsonObject, ServiceValidationError | NotPermitted, R>
}

const parseOptions = { errors: "all", onExcessProperty: "error" } as const

/**
 * Compiles a Struct of named arguments. In `bulk`, server arguments also apply to each of `items`. Where the Struct is
 * the outline of a Standard Schema, `parse` runs that library on what the Struct has decoded.
 */
export const make = <S extends Schema.Constraint>(
  subject: string,
  schema: S,
  { bulk = false, parse }: { readonly bulk?: boolean; readonly parse?: Parse | undefined } = {}
): Arguments<S["Type"], S["DecodingServices" | "EncodingServices"]> => {
  const codec = Schema.toCodecJson(schema)
  const root = shapeOf(subject, codec, "input")
  if (root.kind !== "object")
    throw new DeclarationError(subject, "the arguments must be an object; use Schema.Struct or z.object.")
  for (const ast of [codec.ast, SchemaAST.flip(codec.ast)]) SchemaJITCompiler.enable(ast)
  const [decodeJson, encodeJson] = [SchemaParser.decodeUnknownEffect(codec), SchemaParser.encodeUnknownEffect(codec)]
  const secrets = secretsOf(root)
  const invalid = (issues: ReadonlyArray<Issue>) =>
    new ServiceValidationError({ issues: issues.map((issue) => ({ ...issue, path: secrets.publicPath(issue.path) })) })
  const viewOf = viewsOf(subject, root, bulk)

  const without = (json: Schema.JsonObject, names: ReadonlyArray<string>, top = true): Schema.JsonObject => ({
    ...Object.fromEntries(Object.entries(json).filter(([name]) => !names.includes(name))),
    ...(bulk && top && { items: (json.items as Array<Schema.JsonObject>).map((item) => without(item, names, false)) })
  })

  const scrubbed = <E>(cause: Cause.Cause<E>, raw: unknown, { bound }: ServerArguments = {}) =>
    ArgumentLimits.use((limits) => {
      // Arguments past a limit reach nothing that could quote them.
      const sources = [exceededLimit(raw, limits, []) ? {} : raw, bound, bulk ? { items: [bound] } : {}]
      return Effect.failCause(scrubCause(cause, sources.flatMap(secrets.textsIn)))
    })

  const conceal: Arguments<unknown>["conceal"] = (effect, raw, server) =>
    secrets.exist ? Effect.catchCause(effect, (cause) => scrubbed(cause, raw, server)) : effect

  const refuse = (
    { bound }: View,
    reading: Reading,
    found: Found = []
  ): Effect.Effect<never, ServiceValidationError | NotPermitted> => {
    const error = invalid(allIssues(reading, found))
    const isServers = ({ path }: Issue) => bound.includes(path[bulk && path[0] === "items" ? 2 : 0] as string)
    return error.issues.some(isServers)
      ? Effect.die(new DeclarationError(subject, `a bound value does not fit its schema. ${error.message}`))
      : Effect.fail(error)
  }

  // A schema that only decodes is shown as it was read.
  const shown = (unstable: ReadonlyArray<string>, value: unknown, asRead: Schema.JsonObject) =>
    encodeJson(value).pipe(
      Effect.orElseSucceed(() => asRead),
      Effect.map((encoded) =>
        unstable.length === 0 ? { ...(encoded as Schema.JsonObject) } : without(encoded as Schema.JsonObject, unstable)
      )
    )

  // A library's transforms cannot be undone, so an approval holds what the library was given, and parses that again.
  // Defaults go in only if that gives the same value: a library does not check or transform its own defaults.
  const shownAsGiven = Effect.fnUntraced(function* (
    parse: Parse,
    { fixed, bound }: View,
    [given, value]: readonly [unknown, unknown],
    asRead: Schema.JsonObject
  ) {
    const filled = withDefaults(given, value)
    const again = Equal.equals(filled, given) ? undefined : yield* parse(filled)
    const isSame = again?.issues.length === 0 && Equal.equals(again.value, value)
    const withheld = fixed.filter((name) => !bound.includes(name))
    return yield* shown(withheld, isSame ? filled : given, asRead)
  })

  const decodeOwn = (view: View, reading: Reading, json: Schema.JsonObject) =>
    Effect.matchEffect(decodeJson(json, parseOptions), {
      onFailure: (found) => refuse(view, reading, foundIn(found)),
      onSuccess: (value) =>
        reading.issues.length > 0
          ? refuse(view, reading)
          : Effect.succeed({ value, fixed: view.fixed, json: Effect.suspend(() => shown(view.unstable, value, json)) })
    })

  const decodeStandard = Effect.fnUntraced(function* (
    parse: Parse,
    view: View,
    reading: Reading,
    json: Schema.JsonObject
  ) {
    const outlined = yield* Effect.result(decodeJson(json, parseOptions))
    const given = Result.getOrElse(outlined, () => soundParts(root, json))
    const { value, issues } = yield* parse(given)
    const found = Result.isFailure(outlined) ? [...foundIn(outlined.failure), ...issues] : issues
    if (found.length + reading.issues.length > 0) return yield* refuse(view, reading, found)
    return { value: value as S["Type"], fixed: view.fixed, json: shownAsGiven(parse, view, [given, value], json) }
  })

  const readAndParse = (raw: unknown, server?: ServerArguments) =>
    ArgumentLimits.use((limits) => {
      const [view, bound] = [viewOf(server), server?.bound ?? {}]
      if (view.bound.some((name) => bound[name] == null)) {
        const message = "This call needs a value that the server does not have for you."
        return Effect.fail(new NotPermitted({ message }))
      }
      const sent = raw == null || (typeof raw === "string" && raw.trim() === "") ? {} : raw
      const exceeded = exceededLimit(sent, limits, [])
      if (exceeded) return Effect.fail(invalid([exceeded]))

      const reading: Reading = { limits, bound, isGuarded: secrets.exist, path: [], issues: [], dropped: [], mended: 0 }
      const json = read(view.shape, sent, reading) as Schema.JsonObject
      if (reading.issues.length >= limits.maxIssues) return refuse(view, reading)
      return parse ? decodeStandard(parse, view, reading, json) : decodeOwn(view, reading, json)
    })

  const decode = (raw: unknown, server?: ServerArguments) => conceal(readAndParse(raw, server), raw, server)

  const mayBeBound = ({ code, path }: Issue) =>
    code === "missing" && path.length === (bulk && path[0] === "items" ? 3 : 1)

  const toJson = (args: unknown) =>
    ArgumentLimits.use((limits) => {
      const reading: Reading = {
        limits: { ...limits, maxIssues: Infinity },
        bound: {},
        isGuarded: secrets.exist,
        path: [],
        issues: [],
        dropped: [],
        mended: 0
      }
      const json = read(root, args ?? {}, reading) as Schema.JsonObject
      const issues = reading.issues.filter((issue) => !mayBeBound(issue)).slice(0, limits.maxIssues)
      return issues.length === 0 ? Effect.succeed(json) : Effect.fail(invalid(issues))
    })

  return {
    toJson,
    jsonSchema: (server) => viewOf(server).jsonSchema,
    decode,
    read: readAndParse,
    mask: secrets.mask,
    hasSecrets: secrets.exist,
    conceal,
    revise: (asked, fixed, changed) =>
      Effect.flatMap(decode(changed, asFixed(asked, fixed, !!bulk)), (decoded) => decoded.json)
  }
}
