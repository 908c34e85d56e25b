import * as Context from "effect/Context"
import * as Effect from "effect/Effect"

/** Someone to try the console as. */
export interface SignIn {
  readonly name: string
  readonly token: string
}

export const Offered: Context.Reference<Array<SignIn> | undefined> = Context.Reference<Array<SignIn> | undefined>(
  "effect-spec-agents/SignInLinks",
  {
    defaultValue: () => undefined
  }
)

/** The result of an Effect that starts a server, with what was offered meanwhile. */
export const collect = <A, E, R>(
  start: Effect.Effect<A, E, R>
): Effect.Effect<readonly [A, ReadonlyArray<SignIn>], E, R> =>
  Effect.suspend(() => {
    const offered: Array<SignIn> = []
    return Effect.map(Effect.provideService(start, Offered, offered), (started) => [started, offered] as const)
  })

/** The link that signs in with a token. Browsers do not send what follows the `#`. */
export const link = (origin: string, token: string): string => `${origin}/console#token=${encodeURIComponent(token)}`
