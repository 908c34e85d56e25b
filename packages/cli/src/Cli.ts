import { Console as NodeConsole } from "node:console"
import { createRequire } from "node:module"
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import * as NodeServices from "@effect/platform-node/NodeServices"
import * as Cause from "effect/Cause"
import * as CliConfig from "effect/cli/CliConfig"
import type * as CliError from "effect/cli/CliError"
import * as Command from "effect/cli/Command"
import * as Flag from "effect/cli/Flag"
import * as GlobalFlag from "effect/cli/GlobalFlag"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Result from "effect/Result"
import * as Runtime from "effect/Runtime"
import { Refusal } from "effect-spec-agents"
import type { App } from "effect-spec-agents/app"
import { layerLogger } from "./Chat.ts"
import { call } from "./commands/call.ts"
import { capture } from "./commands/capture.ts"
import { chat } from "./commands/chat.ts"
import { doctor } from "./commands/doctor.ts"
import { evalCommand } from "./commands/eval.ts"
import { mcp } from "./commands/mcp.ts"
import { openapi } from "./commands/openapi.ts"
import { serve } from "./commands/serve.ts"
import { specs } from "./commands/specs.ts"
import { store } from "./commands/store.ts"
import { workflow } from "./commands/workflow.ts"
import { loadApp } from "./internal/appModule.ts"
import { earlyFlags } from "./internal/earlyFlags.ts"
import { Failure, refused, unknownSpec, usageFailure } from "./internal/failure.ts"
import { write, writeJson, writeRaw } from "./internal/output.ts"

type Loaded = Result.Result<App.Any, Failure>

// Declared for help and completions. `earlyFlags` reads them.
const globalFlags = [
  GlobalFlag.Setting("app")({
    flag: Flag.File("app").pipe(Flag.withDescription("The app module (default: spec-agents.config.ts)"), Flag.optional)
  }),
  GlobalFlag.Setting("json")({
    flag: Flag.Boolean("json").pipe(
      Flag.withoutNegation,
      Flag.withDescription("Print results and refusals as lines of JSON"),
      Flag.withDefault(false)
    )
  })
]
const builtIns = [GlobalFlag.Help, GlobalFlag.Version, GlobalFlag.Completions, GlobalFlag.LogLevel]

const commandFor = (loaded: Loaded, json: boolean) => {
  const session = { app: Effect.fromResult(loaded), json }
  const known = Result.isSuccess(loaded) ? loaded.success.specs.specs : []
  return Command.make("spec-agents").pipe(
    Command.withDescription("Inspect, call and serve an app's specs, and chat with its agents"),
    Command.withSubcommands([
      specs(session),
      call(session, known),
      chat(session),
      evalCommand(session),
      capture(session),
      workflow(session),
      serve(session),
      mcp(session),
      openapi(session),
      store(session),
      doctor(session)
    ]),
    Command.withGlobalFlags(globalFlags)
  )
}

// A spec's flags are unknown without the app, or under a mistaken name. Then that is the fault to report.
const misuse = (loaded: Loaded, args: ReadonlyArray<string>, { commandPath, errors }: CliError.ShowHelp): Failure => {
  // A suite brings its own app.
  if (commandPath.length > 1 && commandPath[1] !== "eval" && Result.isFailure(loaded)) return loaded.failure
  const [, name] = earlyFlags(args).words
  if (commandPath.join(" ") === "spec-agents call" && name !== undefined && Result.isSuccess(loaded)) {
    const { specs } = loaded.success
    if (!args.some((word) => specs.get(word))) return unknownSpec(specs.specs, name)
  }
  return usageFailure([...errors.map(({ message }) => message), `See ${commandPath.join(" ")} --help.`].join("\n"))
}

const execute = Effect.fnUntraced(function* (loaded: Loaded, args: ReadonlyArray<string>, json: boolean) {
  const { version } = createRequire(import.meta.url)("effect-spec-agents/package.json")
  // Help and completions arrive through the Console. They are results, unlike what the app prints there.
  const [ambient, printed] = [yield* Console.Console, [] as Array<string>]
  const command = Command.provideSync(commandFor(loaded, json), Console.Console, ambient)
  yield* Command.runWith(command, { version, renderErrors: false })(args).pipe(
    Effect.provideService(Console.Console, { ...ambient, log: (text: string) => void printed.push(`${text}\n`) }),
    Effect.provideService(CliConfig.CliConfig, { builtIns }),
    Effect.catchTag("ShowHelp", (help) => (help.errors.length > 0 ? misuse(loaded, args, help) : Effect.void))
  )
  if (printed.length > 0) yield* writeRaw(printed.join(""))
})

const report = Effect.fnUntraced(function* (cause: Cause.Cause<unknown>, json: boolean) {
  if (Cause.hasInterruptsOnly(cause)) return yield* Effect.interrupt
  const found = Cause.squash(cause)
  const { error, exitCode } = found instanceof Failure ? found : refused(yield* Refusal.fromCause(cause))
  const { code, message, ...rest } = error
  // The message of invalid arguments already lists its issues.
  const details = Object.entries(rest).flatMap(([name, value]) =>
    code === "invalid_arguments" ? [] : [`${name}: ${JSON.stringify(value)}\n`]
  )
  if (code === "unauthenticated") details.push("Say who is calling with --as ID or --token TOKEN.\n")
  yield* json ? writeJson({ error }, true) : write(`${code}: ${message}\n${details.join("")}`, "stderr")
  return exitCode
})

const runLoaded = (loaded: Loaded, args: ReadonlyArray<string>) => {
  const { json } = earlyFlags(args)
  return execute(loaded, args, json).pipe(
    Effect.as(0),
    Effect.catchCause((cause) => report(cause, json)),
    Effect.provide(layerLogger)
  )
}

/** Runs one command line against an app, in this process and on the `Stdio` service, and gives its exit code. */
export const run = (app: App.Any, args: ReadonlyArray<string>): Effect.Effect<number, never, Command.Environment> =>
  runLoaded(Result.succeed(app), args)

/** The `spec-agents` program: loads the app module, runs this process's command line, and exits. */
export const main = (): void => {
  const args = process.argv.slice(2)
  // Standard output is for results and MCP messages, so a stray console.log in the app must not land there.
  Object.assign(console, new NodeConsole(process.stderr))
  Effect.result(loadApp(earlyFlags(args).app)).pipe(
    Effect.flatMap((loaded) => runLoaded(loaded, args)),
    Effect.provide(NodeServices.layer),
    NodeRuntime.runMain({
      // A timer or socket that the app left open must not keep the process, but the log must get out first.
      teardown: (exit) => {
        const leave = (code: number) => void process.stderr.write("", () => process.exit(code))
        if (Exit.isSuccess(exit)) leave(Number(exit.value))
        else Runtime.defaultTeardown(exit, leave)
      }
    })
  )
}
