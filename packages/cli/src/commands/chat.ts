import * as Argument from "effect/cli/Argument"
import * as Command from "effect/cli/Command"
import * as Flag from "effect/cli/Flag"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { Principal, Refusal } from "effect-spec-agents"
import { AgentDeps } from "effect-spec-agents/tools"
import * as Chat from "../Chat.ts"
import { identityFlags, principalFlag, startAs } from "../internal/caller.ts"
import { appFailure, refused, runFailure } from "../internal/failure.ts"
import { agentOf, type Session, type Subcommand } from "../internal/session.ts"

const flags = {
  name: Argument.String("agent").pipe(Argument.withDescription("Needed if the app has several"), Argument.optional),
  conversation: Flag.String("conversation").pipe(Flag.withDescription("Go on with this conversation"), Flag.optional),
  approver: principalFlag("approver", "Decide as this principal what the caller may not"),
  ...identityFlags
}

/** A conversation with one agent, a prompt to a line. */
export const chat = (session: Session): Subcommand<"chat"> =>
  Command.make(
    "chat",
    flags,
    Effect.fnUntraced(function* ({ name, conversation, approver, ...identity }) {
      const app = yield* session.app
      const agent = yield* agentOf(app, Option.getOrUndefined(name))
      const services = yield* startAs(app, Layer.provideMerge(app.layer, app.model), identity, "refused")
      const last = yield* Chat.converse(agent, {
        conversationId: Option.getOrUndefined(conversation),
        approver: Option.getOrUndefined(approver),
        json: session.json
      }).pipe(
        Effect.provide(AgentDeps.layer({ user: Context.get(services, Principal) })),
        Effect.provideContext(services),
        Effect.mapError((error) => {
          if (error._tag === "ModelConfigError" || error._tag === "StoreError") return appFailure(error.message)
          return refused(Refusal.fromError(error))
        })
      )
      if (last?.error) return yield* runFailure(last.error)
    }, Effect.scoped)
  ).pipe(Command.withDescription("Chat with an agent, and decide its approvals"))
