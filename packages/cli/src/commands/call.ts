import * as Argument from "effect/cli/Argument"
import * as Command from "effect/cli/Command"
import * as Flag from "effect/cli/Flag"
import * as Effect from "effect/Effect"
import { FileSystem } from "effect/FileSystem"
import * as Option from "effect/Option"
import * as Record from "effect/Record"
import { type AnySpec, Mount, specInputSchema } from "effect-spec-agents"
import { argumentFlags } from "../internal/argumentFlags.ts"
import { identityFlags, startAs } from "../internal/caller.ts"
import { refused } from "../internal/failure.ts"
import { readArguments } from "../internal/input.ts"
import { writeJson } from "../internal/output.ts"
import type { Session, Subcommand } from "../internal/session.ts"

const shared = {
  ...identityFlags,
  key: Flag.String("idempotency-key").pipe(
    Flag.withDescription("A write that is repeated with this key gives its first answer again"),
    Flag.optional
  )
}

const source = Argument.String("arguments").pipe(
  Argument.withDescription("A JSON file, JSON itself, or - for standard input. Flags go on top of it"),
  Argument.optional
)

// Reading unasked would hang a script whose input stays open, and swallow the input of a loop.
const noteUnreadInput = FileSystem.use((fs) => fs.stat("/dev/stdin")).pipe(
  Effect.flatMap(({ type }) =>
    type === "FIFO" || type === "File"
      ? Effect.logWarning("Standard input was not read. To take the arguments from it, add - to the command.")
      : Effect.void
  ),
  Effect.ignore
)

const dispatch = Effect.fnUntraced(function* (
  session: Session,
  { key, ...identity }: Command.Command.Config.Infer<typeof shared>,
  name: string,
  source: Option.Option<string>,
  flags: Record<string, unknown>
) {
  const app = yield* session.app
  const flagged = Record.filter(flags, (value) => value !== undefined)
  if (Option.isNone(source) && Record.isEmptyRecord(flagged) && !Record.isEmptyRecord(flags)) yield* noteUnreadInput
  // Before the app starts: a refusal need not wait for a database, and the command that feeds this one may hold it.
  const given = Option.isSome(source) ? yield* Effect.provide(readArguments(source.value), app.limits) : {}
  const services = yield* startAs(app, app.layer, identity, "allowed")
  const mount = yield* Effect.provideContext(Mount.make(app.specs, "cli", app.mount("cli")), services)
  const output = yield* mount
    .call(name, { ...given, ...flagged }, { idempotencyKey: Option.getOrUndefined(key) })
    .pipe(Effect.mapError(refused), Effect.provideContext(services))
  yield* writeJson(output, session.json)
}, Effect.scoped)

/** Each spec is a command under `call`, so that it has help and completions. Any other name is dispatch's to refuse. */
export const call = (session: Session, specs: ReadonlyArray<AnySpec>): Subcommand<"call"> => {
  const parent = Command.make("call", {
    name: Argument.withDescription(Argument.String("spec"), "The name of a spec"),
    source
  }).pipe(
    Command.withSharedFlags(shared),
    Command.withHandler(({ name, source, ...given }) => dispatch(session, given, name, source, {})),
    Command.withDescription("Call a spec, with flags, a JSON file or standard input")
  )
  const children = specs.map((spec) =>
    Command.make(spec.definition.name, { source, flags: argumentFlags(specInputSchema(spec)) }, ({ source, flags }) =>
      Effect.flatMap(parent, (given) => dispatch(session, given, spec.definition.name, source, flags))
    ).pipe(Command.withDescription(spec.definition.description))
  )
  return Command.withSubcommands(parent, children)
}
