import * as Argument from "effect/cli/Argument"
import * as Command from "effect/cli/Command"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { NotFound, Principal } from "effect-spec-agents"
import { beforeStart } from "#store"
import { principalFlag } from "../internal/caller.ts"
import { capturedCase } from "../internal/capturedCase.ts"
import { appFailure, kernelFailure, usageFailure } from "../internal/failure.ts"
import { optional } from "../internal/flags.ts"
import { write, writeJson } from "../internal/output.ts"
import { type Session, started, type Subcommand } from "../internal/session.ts"

const flags = {
  conversation: Argument.String("conversation").pipe(Argument.withDescription("The id of a stored conversation")),
  as: principalFlag("as", "The conversation's owner, who becomes the case's principal"),
  id: optional("id", "The case's id (default: the conversation's)")
}

const advice =
  "The case expects what the agent did. Correct that where it was wrong, add the rows that it needs as `given`, and take out anything personal."

const notFound = (conversation: string, { id, tenantId }: Principal) => {
  const hint =
    tenantId === undefined ? ` If they have a tenant, give --as '${JSON.stringify({ id, tenantId: "…" })}'.` : ""
  return new NotFound({ message: `${JSON.stringify(id)} has no conversation ${JSON.stringify(conversation)}.${hint}` })
}

/** It is run against production, so it neither migrates the store nor starts the rest of the app. */
export const capture = (session: Session): Subcommand<"capture"> =>
  Command.make(
    "capture",
    flags,
    Effect.fnUntraced(function* ({ conversation, as, id = conversation }) {
      if (Option.isNone(as)) return yield* usageFailure("Say whose conversation it is, with --as ID or --as JSON.")
      const app = yield* session.app
      const { repositories } = yield* started(beforeStart(app.layer))
      const captured = yield* repositories.pipe(
        Effect.flatMap((store) => capturedCase(app, store, conversation)),
        Effect.provideService(Principal, as.value),
        Effect.mapError((error) => {
          if (error._tag === "StoreError") return appFailure(error.message)
          return kernelFailure(error._tag === "NotFound" ? notFound(conversation, as.value) : error)
        })
      )
      yield* writeJson({ ...captured.case, id }, true)
      yield* write([advice, ...captured.notes].map((line) => `${line}\n`).join(""), "stderr")
    }, Effect.scoped)
  ).pipe(Command.withDescription("Print a stored conversation as a case for `eval`, with its secrets masked"))
