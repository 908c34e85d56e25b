import * as Cause from "effect/Cause"
import type * as Command from "effect/cli/Command"
import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Scope } from "effect/Scope"
import { DeclarationError } from "effect-spec-agents"
import type { App } from "effect-spec-agents/app"
import { appFailure, type Failure, usageFailure } from "./failure.ts"

/** What every command is built from. Help needs no app, so one that failed to load fails only where it is used. */
export interface Session {
  readonly app: Effect.Effect<App.Any, Failure>
  readonly json: boolean
}

/** An expected failure or a wrong declaration already says what to do. Only a true defect earns a stack trace. */
const describeCause = (cause: Cause.Cause<unknown>): string =>
  Cause.hasDies(cause) && !(Cause.squash(cause) instanceof DeclarationError)
    ? Cause.pretty(cause)
    : Cause.prettyErrors(cause)
        .map(({ name, message }) => message || name)
        .join("\n")

const explained = <A, R>(starting: Effect.Effect<A, unknown, R>) =>
  Effect.catchCause(starting, (cause) =>
    Cause.hasInterruptsOnly(cause) ? Effect.interrupt : Effect.fail(describeCause(cause))
  )

/** Starts a part of the app that the command cannot do without. */
export const started = <A, R>(starting: Effect.Effect<A, unknown, R>): Effect.Effect<A, Failure, R> =>
  Effect.mapError(explained(starting), (why) => appFailure(`The app could not start. ${why}`))

/** Builds Layers of the app's, for as long as the command runs, or says why not. */
export const build = <A, R>(layer: Layer.Layer<A, unknown, R>): Effect.Effect<Context.Context<A>, string, R | Scope> =>
  explained(Layer.build(layer))

/** The same, for a command that cannot do without them. */
export const start = <A, R>(layer: Layer.Layer<A, unknown, R>): Effect.Effect<Context.Context<A>, Failure, R | Scope> =>
  started(Layer.build(layer))

export const authenticationOf = (
  app: App.Any,
  user: string
): Effect.Effect<NonNullable<App.Any["authentication"]>, Failure> =>
  app.authentication
    ? Effect.succeed(app.authentication)
    : appFailure(
        `${user} needs to know who is calling. Give App.make an \`authentication\`, such as Authentication.layerJwt({ secret }).`
      )

/** The agent with this name, or else the app's only one. */
export const agentOf = (
  { agents }: App.Any,
  name: string | undefined
): Effect.Effect<App.Any["agents"][number], Failure> => {
  if (agents.length === 0) return appFailure("The app has no agent. Give App.make its `agents`.")
  const [agent, another] = agents.filter((agent) => name === undefined || agent.name === name)
  return agent && !another
    ? Effect.succeed(agent)
    : usageFailure(`Name one of the app's agents: ${agents.map(({ name }) => name).join(", ")}.`)
}

/** One of the commands of `spec-agents`. */
export type Subcommand<Name extends string> = Command.Command<Name, never, {}, Failure, Command.Environment>
