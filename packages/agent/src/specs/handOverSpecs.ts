import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import * as Schema from "effect/Schema"
import {
  Conflict,
  type CurrentPrincipal,
  type Declaration,
  FieldMarking,
  type KernelError,
  NotFound,
  Permission,
  type PermissionCheck,
  type PermissionsStage,
  PreconditionFailed,
  ServiceSpec
} from "effect-spec-agents"
import { AgentStore } from "../AgentStore.ts"
import { handOverMark, type Interjection } from "../records/handOverMarks.ts"
import { ConversationStatus } from "../records/Records.ts"
import { isLasting } from "../records/Repositories.ts"
import { asOwner } from "../records/Scoped.ts"
import * as Runs from "../Runs.ts"
import { MessageOut } from "./messageOut.ts"
import { IsPerson, orInternal, type Oversight, ownersConversation } from "./storeSpecs.ts"

interface Named {
  readonly ownerId: string
  readonly id: string
}

/** Nobody types in a sub-run's or a workflow's conversation, so nobody would read a reply there. */
const findChat = ({ ownerId, id }: Named) =>
  AgentStore.use(({ oversight }) => orInternal(asOwner(ownerId, oversight.conversation(id)))).pipe(
    Effect.filterOrFail(
      ({ isListed }) => isListed,
      () => new NotFound({ message: "There is no such conversation with a person." })
    )
  )

/** Stops the agent in mid-answer, or where the owner could set it going again. A call that was approved is left to finish. */
const stopAgent = Effect.fnUntraced(function* (conversationId: string) {
  for (const { run, approvals } of yield* (yield* AgentStore).runs.open(conversationId)) {
    const isSpared = approvals.some((approval) => isLasting(approval) || approval.status === "used")
    if (run.status !== "awaiting_approval" && !isSpared) yield* Runs.cancel(run.id)
  }
})

const interject = Effect.fnUntraced(function* ({ ownerId, id }: Named, from: ConversationStatus, what: Interjection) {
  const store = yield* AgentStore
  const { oversight } = store
  const attempt = Effect.gen(function* () {
    if (from === "with_agent" && (yield* oversight.conversation(id)).status === from) yield* stopAgent(id)
    return yield* oversight.interject(id, from, what)
  }).pipe(
    // While staff have a conversation its runs ask no model, so they are soon over.
    Effect.retry({ while: (error) => error instanceof Conflict, schedule: Schedule.spaced("100 millis"), times: 30 }),
    Effect.provideService(AgentStore, store)
  )
  return yield* orInternal(asOwner(ownerId, attempt))
})

const changeOfHands = <const Name extends string>(name: Name, description: string) =>
  ServiceSpec<Oversight<Name>>()(name, {
    description,
    reads: ownersConversation,
    presenter: Schema.Struct({ ...ownersConversation, status: ConversationStatus }),
    idempotent: true,
    atomic: false
  }).instance(findChat)

const handOver = changeOfHands("hand_over_conversation", "Take anyone's conversation in your tenant from its agent.")
const handBack = changeOfHands("hand_back_conversation", "Give a conversation that staff have back to its agent.")

const reply = ServiceSpec<Oversight<"reply_in_conversation">>()("reply_in_conversation", {
  description: "Answer in a conversation that staff have.",
  reads: {
    ...ownersConversation,
    // Whoever reads the audit log need not be an overseer.
    text: FieldMarking.secret(Schema.String.check(Schema.isPattern(/\S/, { message: "Expected some text." })))
  },
  presenter: MessageOut,
  atomic: false
}).instance(findChat)

type Built<Stage, R> =
  Stage extends PermissionsStage<infer T, infer _Row, infer _R>
    ? Declaration.Built<T, unknown, AgentStore | R, CurrentPrincipal>
    : never

/** The specs by which overseers answer in an agent's place. No model can call one. */
export interface HandOverSpecs<R> {
  readonly HandOver: Built<typeof handOver, R>
  readonly Reply: Built<typeof reply, R>
  readonly HandBack: Built<typeof handBack, R>
}

export const handOverSpecs = <R>(isOverseer: PermissionCheck<unknown, unknown, KernelError, R>): HandOverSpecs<R> => {
  const permission: typeof isOverseer = Permission.allOf(IsPerson, isOverseer)
  const change = (args: Named, from: ConversationStatus, status: ConversationStatus, by: string) =>
    Effect.as(interject(args, from, handOverMark(status, by)), { ...args, status })
  const notHandedOver = () =>
    new PreconditionFailed({
      status: 409,
      code: "not_handed_over",
      message: "The agent has this conversation. Hand it over first."
    })

  return {
    HandOver: handOver
      .permissions(permission)
      .subject("conversation", ({ args }) => args.id)
      .service(({ args, principal }) => change(args, "with_agent", "handed_over", principal.id)),
    HandBack: handBack
      .permissions(permission)
      .subject("conversation", ({ args }) => args.id)
      .service(({ args, principal }) => change(args, "handed_over", "with_agent", principal.id)),
    Reply: reply
      .permissions(permission)
      .subject("conversation", ({ args }) => args.id)
      .service(({ args, principal }) =>
        Effect.flatMap(
          interject(args, "handed_over", { message: { role: "assistant", content: args.text }, author: principal.id }),
          (stored) => (stored ? Effect.succeed(stored) : Effect.fail(notHandedOver()))
        )
      )
  }
}
