import { Config, Effect, Layer, Option } from "effect"
import { Notifications } from "effect-spec-agents/agent"

/** Posts all that happens at the desk to `AIRLINE_WEBHOOK_URL`, if that is set. */
export const NotificationsLive = Layer.unwrap(
  Effect.gen(function* () {
    const url = yield* Config.option(Config.String("AIRLINE_WEBHOOK_URL"))
    if (Option.isNone(url)) return Layer.empty
    const secret = yield* Config.Redacted("AIRLINE_WEBHOOK_SECRET")
    const link = yield* Config.String("AIRLINE_CONSOLE_URL").pipe(Config.withDefault("http://localhost:3000/console"))
    return Notifications.layer({ name: "webhook", link, deliver: Notifications.webhook({ url: url.value, secret }) })
  })
)
